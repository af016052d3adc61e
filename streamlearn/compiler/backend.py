"""From LLVM code to machine code, and from machine code to addresses. Needs llvmlite alone."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
import sys
from collections.abc import Collection, Mapping
from typing import Any

import llvmlite.binding as llvm

_IS_WINDOWS = sys.platform == "win32"
_NUMBA_SYMBOL = re.compile(rb"(?:numba|NRT)_\w+")
_library_numbers = itertools.count()


@functools.cache
def processor() -> tuple[str, str, str]:
    """Give the platform, processor and features to compile for, or numba's overrides."""
    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = os.environ.get("NUMBA_CPU_FEATURES")
    if features is None and name.lower() != "generic":
        with contextlib.suppress(RuntimeError):
            features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), name, features or ""


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    platform, name, features = processor()
    target = llvm.Target.from_triple(platform)
    if _IS_WINDOWS:
        # There the linker may put sections any distance apart, so addresses must have 64 bits.
        return target.create_target_machine(name, features, opt=2, reloc="static", jit=True)
    return target.create_target_machine(name, features, opt=2, reloc="pic", codemodel="small")


def assemble(sources: list[str], exported: Collection[str]) -> bytes:
    """Link, optimise and assemble an object file."""
    context, machine = llvm.create_context(), _machine()
    module = llvm.parse_assembly("", context)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for source in sources:
        part = llvm.parse_assembly(source, context)
        part.triple, part.data_layout = module.triple, module.data_layout
        module.link_in(part)
    _hide_all_but(module, exported)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = True
    tuning.loop_unrolling = tuning.loop_interleaving = tuning.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


def assemble_one(source: str, symbol: str, exported: str) -> bytes:
    """Assemble one function that is already optimised, under the name `exported`."""
    module = llvm.parse_assembly(source, llvm.create_context())
    module.get_function(symbol).name = exported
    _hide_all_but(module, [exported])
    machine, passes = _machine(), llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0)))
    return bytes(machine.emit_object(module))


def load(code: bytes, imports: Mapping[str, int], exported: Collection[str]) -> Any:
    """Load an object file. The result maps symbols to addresses, valid while it lives."""
    library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for symbol, address in {**_numba_helpers(code), **imports}.items():
        library.import_symbol(symbol, address)
    for symbol in exported:
        library.export_symbol(symbol)
    return library.link(_linker(), f"streamlearn{next(_library_numbers)}")


@functools.cache
def _linker() -> Any:
    # The older linker places each section by itself, and aborts if two land 2 GB apart.
    # The newer one cannot load Windows's objects.
    is_newer = not _IS_WINDOWS
    return llvm.create_lljit_compiler(_machine(), use_jit_link=is_newer, suppress_errors=True)


def _numba_helpers(code: bytes) -> dict[str, int]:
    """Find the functions of numba's C library that the code calls, such as `math.gamma`."""
    if not (names := {name.decode() for name in _NUMBA_SYMBOL.findall(code)}):
        return {}
    _start_numba()
    return {name: address for name in names if (address := llvm.address_of_symbol(name))}


@functools.cache
def _start_numba() -> None:
    """Have numba tell LLVM where its functions are, which it does when it first compiles."""
    import numba

    numba.cfunc("void()")(lambda: None)


def _hide_all_but(module: Any, exported: Collection[str]) -> None:
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name not in exported:
            value.linkage = "internal"
