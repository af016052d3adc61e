"""A small CSV log, with a broken line now and then."""

from support import linear_rows

HEADER = "a,b,town,y\n"


def lines(count, seed=0):
    X, y = linear_rows(count, 2, seed)
    rows = [
        f"{a:.4f},{b:.4f},t{n % 5},{t:.4f}\n"
        for n, (a, b, t) in enumerate(zip(*X.T, y, strict=True))
    ]
    return ["broken\n" if n % 97 == 50 else row for n, row in enumerate(rows)]


def write(name, rows):
    with open(name, "w") as file:
        file.writelines([HEADER, *rows])
    return name


def read(name):
    with open(name) as file:
        return file.read()
