"""In these rows z is x + iy, and w is u + iv. Gradients are those of the parts."""

import re

import numpy as np

from optable import In, N, Op, spelled

PARTS = ("float32", "float64")
# Away from the branch cuts, which lie on the axes.
QUADRANT = In((N, 5), 0.3, 1.2)


def spelled_out(source):
    return re.sub(r"\bw\b", "P.Complex()(u, v)", re.sub(r"\bz\b", "P.Complex()(x, y)", source))


def row(spellings, reference, z=(N, 5), w=None, raises=None, large=False, **options):
    """`reference` takes z, then w if there is one, then the other inputs."""
    parts = {"x": z, "y": z} | ({"u": w, "v": w} if w else {})

    def of_parts(*arrays):
        pairs = zip(arrays[: len(parts) : 2], arrays[1 : len(parts) : 2], strict=True)
        return reference(*(a + 1j * b for a, b in pairs), *arrays[len(parts) :])

    return Op(
        [spelled_out(s) for s in ([spellings] if isinstance(spellings, str) else spellings)],
        of_parts,
        dtypes=PARTS,
        large=large,
        raises={spelled_out(source): error for source, error in (raises or {}).items()},
        **parts,
        **options,
    )


ANALYTIC = {
    **{name: getattr(np, name) for name in "sqrt square exp expm1 log log1p reciprocal".split()},
    **{name: getattr(np, name) for name in "sin cos tan sinh cosh tanh".split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in "sin cos tan sinh cosh tanh".split()},
    "rsqrt": lambda z: z**-0.5,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
}

ROWS = [
    row(
        "z",
        lambda z: z,
        raises={
            "P.Complex()(x, y.double())": TypeError,
            "P.Complex()(x.int(), y.int())": TypeError,
        },
    ),
    Op(
        spelled("ops.polar mint.polar Polar", "x, y"),
        lambda x, y: x * np.exp(1j * y),
        x=In((N, 5), 0, 2),
        y=(N, 5),
        dtypes=PARTS,
        large=False,
        raises={"ops.polar(x, y.double())": TypeError},
    ),
    row(spelled("ops.real mint.real .real Real", "z"), np.real),
    row(spelled("ops.imag mint.imag .imag Imag", "z"), np.imag),
    row(spelled("ops.conj .conj Conj", "z"), np.conj),
    row(spelled("ops.angle .angle Angle", "z"), np.angle),
    row(
        spelled("ops.abs .abs ComplexAbs", "z"),
        np.abs,
        large=None,
        raises={"P.ComplexAbs()(x)": TypeError},
    ),
    row("ops.sign(z)", lambda z: z / abs(z)),
    row(
        "ops.view_as_real(z)",
        lambda z: np.stack([z.real, z.imag], -1),
        raises={"ops.view_as_real(x)": TypeError},
    ),
    *(row(f"ops.{name}(z)", function, QUADRANT) for name, function in ANALYTIC.items()),
    row("(z + w, z - w, -z)", lambda z, w: (z + w, z - w, -z), w=(5,)),
    row("z * w", np.multiply, w=(5,), large=None),
    row(["z / w", "P.RealDiv()(z, w)"], np.divide, w=QUADRANT),
    row("z ** w", np.power, QUADRANT, QUADRANT),
    row("(z**2, z**-3, z**0.5)", lambda z: (z**2, z**-3, z**0.5), QUADRANT),
    row(
        "(z * a, a * z, z / 3, 3 / z)", lambda z, a: (z * a, a * z, z / 3, 3 / z), QUADRANT, a=(5,)
    ),
    row("(x * 2j, z + (1 - 2j))", lambda z: (z.real * 2j, z + (1 - 2j))),
    row("(z == z.conj(), z != z * 1)", lambda z: (z == z.conj(), z != z), grad=0),
    row("ops.where(x > 0, z, w)", lambda z, w: np.where(z.real > 0, z, w), w=(5,)),
    row("(z.sum(0), z.mean(1), z.prod(1))", lambda z: (z.sum(0), z.mean(1), z.prod(1))),
    row("(z.cumsum(1), z.cumprod(1))", lambda z: (z.cumsum(1), z.cumprod(1))),
    row("ops.matmul(z, w)", np.matmul, w=(5, 4)),
    row("ops.vecdot(z, w)", lambda z, w: (z.conj() * w).sum(-1), w=(5,)),
    row("mint.vdot(z, w)", np.vdot, (5,), (5,)),
    row(["z.H", "z.mH", "z.adjoint()", "P.ConjugateTranspose()(z, (1, 0))"], lambda z: z.conj().T),
    row(["z.T", "z.mT", "z.t()"], np.transpose),
    row("ops.cat([z, w], 1)", lambda z, w: np.concatenate([z, w], 1), w=(N, 2)),
    row("(z[:, [3, 0, 3]], z.flip((1,)))", lambda z: (z[:, [3, 0, 3]], z[:, ::-1])),
    row("z.astype(ms.complex128)", lambda z: z, result="complex128"),
    row("z.astype(x.dtype)", np.real),
    Op(
        "x.astype(ms.complex64)",
        lambda x: x + 0j,
        x=(N, 5),
        dtypes=("float32", "float16", "int32", "bool"),
        grad=0,
        large=False,
    ),
    # The order of eigenvalues and the phase of eigenvectors are free.
    row(
        [
            f"{values}.abs().sort()[0]"
            for values in ("ops.eigvals(z)", "z.eigvals()", "ops.eig(z)[0]", "P.Eig()(z)[0]")
        ],
        lambda z: np.sort(abs(np.linalg.eigvals(z))),
        (N, 4, 4),
        grad=0,
        raises={"ops.eig(x[:, 1:])": ValueError},
    ),
]
