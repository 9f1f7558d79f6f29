"""Truncated SVD by randomised block Lanczos (Golub and Underwood 1977; Musco and Musco 2015)."""

import math
from typing import Any

import torch
from torch import Tensor

from topictorch.kernels.devices import send
from topictorch.kernels.threads import decompose
from topictorch.methods.core.checkpoints import Resumable
from topictorch.methods.core.memory import Size
from topictorch.methods.linear.matrix import Matrix

_NULL = 1e-6  # float32 cannot tell an eigenvalue below this share of the largest from zero
_CAUTION = 10  # the error's estimate is about right on text, and up to seven times too low on noise
_SMALL_PROJECTION, _FLOAT32_RANGE = 256, 1e-3


class Lanczos(Resumable):
    """Grows an orthonormal basis of a Krylov space of A'A or AA', whichever is smaller.

    A is the matrix, less its column means if `centred`. The top eigenvalues of the product's
    projection on the basis rise towards the squared singular values as the basis grows.
    """

    state_names = (
        "basis",
        "projection",
        "remainder",
        "removed",
        "eigenvalues",
        "eigenvectors",
        "error",
        "random",
    )

    def __init__(self, matrix: Matrix, k: int, random: torch.Generator, centred: bool = False) -> None:
        self.matrix, self.k, self.random, self.width = matrix, k, random, _block_width(k)
        self.centre = matrix.mean.float() if centred else None
        self.over_words = matrix.n_words <= matrix.n_documents
        self.dimension = min(matrix.n_words, matrix.n_documents)
        self.scale = 1 / max(matrix.squared_norm, 1e-30)  # keeps squares of huge counts within float32
        self.basis = self.capacity = torch.empty(0, self.dimension, device=matrix.device)  # one vector a row
        self.projection = torch.empty(0, 0, dtype=torch.float64, device=matrix.device)  # upper triangle
        self.eigenvalues = self.projection.new_zeros(k)  # its top `k`, largest first
        self.eigenvectors = self.basis.new_empty(0, k)
        self.error = math.inf
        self.remainder = self._noise(self.width)  # of the last block's image, outside the basis
        self.removed = torch.zeros((), device=matrix.device)  # the most squares that its last projection took

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.capacity = self.basis

    @property
    def values(self) -> Tensor:
        """The singular values so far, (K,) in float64; zero past the matrix's rank."""
        top = self.eigenvalues / self.scale
        of_means = 0 if self.centre is None else self.matrix.n_documents * self.centre.double().square().sum()
        return top.where(top > _NULL * (top[0] + of_means), 0.0).sqrt()

    def grow(self, tolerance: float) -> float:
        """Enlarge the basis by about what `tolerance` needs; return the values' estimated relative error."""
        before = torch.zeros_like(self.eigenvalues)  # only a doubling can show that no copy is hidden
        if not len(self.basis):
            self.extend(_usual_size(self.k, self.dimension))
        elif self._may_hide_copies():
            before = self.eigenvalues
            self.extend(len(self.basis))
        else:
            decades = math.log10(max(self.error, 1e-9) / max(tolerance, 1e-9))
            self.extend(min(max(decades, 0.3), 3) * (0.7 * self.width + self.k / 6))
        self.error = 0.0 if len(self.basis) == self.dimension else self._estimate_error(before)
        return self.error

    def extend(self, vectors: float) -> None:
        """Add at least this many vectors to the basis, in whole blocks."""
        known = len(self.basis)
        size = min(known + math.ceil(vectors / self.width) * self.width, self.dimension)
        if size > len(self.capacity):
            self.capacity = self.capacity.new_empty(min(size + size // 3, self.dimension), self.dimension)
            self.capacity[:known] = self.basis
        self.basis = self.capacity[:size]
        self.projection = torch.nn.functional.pad(self.projection, (0, size - known, 0, size - known))
        for start in range(known, size, self.width):
            self._add_block(start, min(start + self.width, size))
        # float32 is twice as quick, but blurs eigenvalues that lie far below the largest.
        for dtype in (torch.float32, torch.float64)[size <= _SMALL_PROJECTION :]:
            values, directions = decompose(torch.linalg.eigh, self.projection.to(dtype), UPLO="U")
            if values[-self.k] > _FLOAT32_RANGE * values[-1]:
                break
        self.eigenvalues = values[-self.k :].flip(0).double()
        self.eigenvectors = directions[:, -self.k :].flip(1).float().contiguous()

    def result(self) -> tuple[Tensor, Tensor]:
        """Singular values (K,) and right singular vectors (V, K), whose largest entries are positive.

        Past the matrix's rank, both are zero.
        """
        # BLAS is three times slower on a few columns that do not fill a vector.
        directions = torch.nn.functional.pad(self.eigenvectors, (0, -self.k % 8))
        values, vectors = self.values, self.basis.T @ directions
        if not self.over_words:
            vectors = self.matrix.transposed_times(vectors, self.centre)
        signs = torch.where(vectors.amax(0) < -vectors.amin(0), -1.0, 1.0)
        factors = signs / vectors.square().sum(0).sqrt().clamp(min=1e-30)
        return values.float(), vectors[:, : self.k] * (factors[: self.k] * (values > 0))

    def _estimate_error(self, before: Tensor) -> float:
        """An eigenvalue has yet to rise by about its squared residual over its gap to the spectrum left.

        The last block lies in what is left, so its Rayleigh quotients stand for that.
        """
        last = self.eigenvectors[-self.width :]
        residuals = ((self.remainder.T @ self.remainder @ last) * last).sum(0)
        gaps = self.eigenvalues - self.projection.diagonal()[-self.width :].mean()
        errors = _CAUTION * residuals / (self.eigenvalues * gaps.maximum(1e-3 * self.eigenvalues))
        if self._may_hide_copies():
            errors = errors.maximum(1 - before / self.eigenvalues)
        return min(float(errors.where(self.values > 0, 0.0).max()), 1.0)

    def _may_hide_copies(self) -> bool:
        """A value that fills a block may repeat further, which no residual shows; only a longer run does."""
        first, last = self.eigenvalues[: 1 - self.width], self.eigenvalues[self.width - 1 :]
        repeated = (first - last <= 1e-4 * first) & (first > 1.001 * self.eigenvalues[-1])
        return bool((repeated & (first > _NULL * self.eigenvalues[0])).any())

    def _add_block(self, start: int, stop: int) -> None:
        block = self._orthonormal(self.remainder[:, : stop - start], self.basis[:start])
        self.basis[start:stop] = block.T
        products = self.matrix.times, self.matrix.transposed_times
        there, back = products if self.over_words else products[::-1]
        image = back(there(block, self.centre), self.centre).mul_(self.scale)
        # In exact arithmetic the image overlaps only the last two blocks; the second round removes rounding.
        for first in (max(start - self.width, 0), 0):
            overlap = self.basis[first:stop] @ image
            image.addmm_(self.basis[first:stop].T, overlap, alpha=-1)
            self.projection[first:stop, start:stop] += overlap
        self.remainder, self.removed = image, overlap.square().sum(0).max()

    def _orthonormal(self, block: Tensor, basis: Tensor) -> Tensor:
        """Orthonormalise a block that has just been made orthogonal to `basis`."""
        # Too small a matrix for a GPU's solver. It comes to the host in one trip with `removed`.
        fetched = torch.cat([(block.T @ block).flatten(), self.removed[None]]).cpu().double()
        inner, removed = fetched[:-1].view(-1, block.shape[1]), float(fetched[-1])
        # Measured against its length before that, since what is left may be nothing but rounding.
        before = max(float(inner.diagonal().max()) + removed, 1e-30)
        while True:
            squares, directions = decompose(torch.linalg.eigh, inner / before)
            block = block @ send(
                (directions * (before * squares.clamp(min=_NULL)).rsqrt()).float(), block.device
            )
            smallest = float(squares[0])
            if smallest > 1e-2:  # so scaling up has not magnified rounding errors much
                return block
            if smallest < _NULL:  # the Krylov space is used up in some directions: open new ones
                block += 1e-2 * self._noise(block.shape[1]) * (squares < _NULL).to(block.device)
            block.addmm_(basis.T, basis @ block, alpha=-1)
            inner, before = (block.T @ block).cpu().double(), 1.0

    def _noise(self, columns: int) -> Tensor:
        """Columns of about unit length."""
        noise = torch.randn(self.dimension, columns, generator=self.random)
        return send(noise, self.matrix.device).div_(math.sqrt(self.dimension))


def _block_width(k: int) -> int:
    """Narrow blocks reach a higher degree for the same work; wide ones multiply faster."""
    return 16 if k <= 64 else 32 if k <= 384 else 64


def _usual_size(k: int, dimension: int) -> float:
    """The basis at which text reaches an error of 0.001. A small space is covered sooner."""
    return max(3.2 - 8 * k / dimension, 2.7) * k + 5 * _block_width(k)


def lanczos_bytes(size: Size) -> float:
    """The peak of its dense arrays."""
    shorter, longer = sorted((size.documents, size.words))
    vectors = min(1.2 * _usual_size(size.topics, shorter), shorter)
    products = 4 * _block_width(size.topics) * (longer + 8 * size.words)
    return 4 * vectors * shorter + products + max(20 * vectors**2, 2 * size.by_word)


def rough_svd(
    matrix: Matrix, k: int, random: torch.Generator, centred: bool = False
) -> tuple[Tensor, Tensor]:
    """`Lanczos.result` from a small basis, which is enough to start from. `k` is at most min(N, V)."""
    lanczos = Lanczos(matrix, k, random, centred)
    lanczos.extend(2 * k + 3 * lanczos.width)
    return lanczos.result()
