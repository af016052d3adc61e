"""CPython's stable C interface, for compiled code that holds the GIL. An object is its address."""

from __future__ import annotations

import ctypes

from streamlearn.compiler.calls import foreign, words_at

_TYPE_WORD = object.__basicsize__ // ctypes.sizeof(ctypes.c_void_p) - 1

keep = foreign("Py_IncRef", None)
release = foreign("Py_DecRef", None)
has_error = foreign("PyErr_Occurred", int)
clear_error = foreign("PyErr_Clear", None)
type_flags = foreign("PyType_GetFlags", "int")
TEXT_FLAG = 1 << 28

float_value = foreign("PyFloat_AsDouble", float)
integer_as_float = foreign("PyLong_AsDouble", float)
integer_value = foreign("PyLong_AsSsize_t", int)
utf8 = foreign("PyUnicode_AsUTF8AndSize", int)
compare = foreign("PyObject_RichCompareBool", "int")
LESS, EQUAL = 0, 2
set_contains = foreign("PySet_Contains", "int")
dict_size = foreign("PyDict_Size", int)
# These three lend what they find, which is good only until Python code next runs.
list_get = foreign("PyList_GetItem", int)
dict_next = foreign("PyDict_Next", "int")
dict_get = foreign("PyDict_GetItemWithError", int)
# It takes over the caller's reference to the item.
list_set = foreign("PyList_SetItem", "int")
list_append = foreign("PyList_Append", "int")
list_set_slice = foreign("PyList_SetSlice", "int")

# The caller owns what these give. They give 0 after an error.
new_float = foreign("PyFloat_FromDouble", int)
new_integer = foreign("PyLong_FromSsize_t", int)
new_bytes = foreign("PyBytes_FromStringAndSize", int)
new_list = foreign("PyList_New", int)
call = foreign("PyObject_Vectorcall", int)


def type_of(item: int) -> int:
    return int(words_at(item)[_TYPE_WORD])
