"""Every public op that PyTorch also has, in one spelling each.

A line is `names: call | call`, where `f` stands for each name in turn, or calls alone. `lib` holds
a runtime's functions and layers, those with PyTorch's signatures first. Where PyTorch's form
differs, it follows a "=>". `one=other` pairs two names. `sweep.inputs` has the inputs.

A view is doubled where PyTorch would otherwise touch no element, in either direction.
"""

import re
from collections.abc import Iterator

WITH_GRADIENT = """
abs neg positive square sin cos tan atan sinh cosh asinh exp exp2 expm1 erf erfc frac sinc: f(x)
deg2rad rad2deg i0 nan_to_num clone relu relu6 elu celu selu gelu silu mish sigmoid tanh: f(x)
leaky_relu logsigmoid softplus softsign softshrink hardshrink tanhshrink: f(x)
hardsigmoid hardswish hardtanh: f(x)
bessel_i0e=i0e bessel_i1=i1 bessel_i1e=i1e lgamma digamma: f(large)
sqrt rsqrt reciprocal log log2 log10 log1p asin acos atanh erfinv logit: f(p)
lib.acosh(large) | lib.lgamma(x) | lib.mvlgamma(large, 3) | lib.polygamma(2, large)
lib.clamp(x, -1, 1) | lib.clamp(x, y, large) | lib.threshold(x, 0.5, 2) | lib.prelu(x, row)
lib.pow(p, 2.5) | lib.pow(x, 4) | lib.pow(2.5, x) | lib.logit(p, 0.2) | lib.lerp(x, y, p)
add sub mul maximum minimum fmax fmin atan2 hypot copysign logaddexp logaddexp2: f(x, y)
div pow float_power xlogy remainder fmod: f(large, p)
add mul: f(x, row) | f(x, y.T) | f(triples, row[:3])
addcmul addcdiv: f(x, y, p, value=2)
lib.add(x, y, alpha=2) | lib.ldexp(x, q) | lib.where(mask, x, y) | lib.masked_fill(x, mask, 2.0)
abs angle real imag exp sqrt sgn: f(z)
conj view_as_real: f(z) * 2
lib.mul(z, z) | lib.div(z, z + 3) | lib.polar(p, x) | lib.matmul(z, z)
glu softmax log_softmax softmin: f(x, 0) | f(x, 1) | f(image, 1)
sum nansum mean nanmean amax amin logsumexp var std: f(x, 0) | f(x, 1) | f(triples, 1)
sum mean max min median var norm: f(x)
max min median nanmedian var_mean std_mean: f(x, 0) | f(x, 1)
lib.prod(ones, 0) | lib.prod(ones, 1) | lib.cumprod(ones, 0) | lib.cumprod(ones, 1)
cumsum cummax cummin logcumsumexp: f(x, 0) | f(x, 1) | f(flat, 0)
quantile nanquantile: f(x, 0.3, 0) | f(x, 0.3, 1) | f(x, 0.3)
lib.kthvalue(x, n // 3, 1) | lib.topk(x, 5, 0) | lib.topk(x, n // 2) | lib.topk(flat, 5)
lib.sort(x) | lib.sort(flat, stable=True) | lib.sort(triples) | lib.msort(x)
lib.diff(x, 1, 0) | lib.diff(x) | lib.trapz(x) | lib.cov(x) | lib.dist(x, y) | lib.trace(x)
vector_norm normalize: f(x, 1, 0) | f(x, 2, 1) | f(x, 3, 1) | f(x, float('inf'), 1)
lib.renorm(x, 2, 0, 1.0) | lib.matrix_norm(x) | lib.matrix_norm(x, 1)
lib.cosine_similarity(x, y, 0) | lib.cosine_similarity(x, y, 1)
lib.cosine_similarity(points[:, None], others, -1)
cdist: f(points, others) | f(points, others, 1.0) | f(points, others, 3.0) | f(batch, batch + 1)
pdist: f(points) | f(points, 1.0)
matmul mm inner vecdot: f(x, y)
dot vdot: f(flat, flat)
lib.mv(x, row) | lib.outer(row, row) | lib.bmm(batch, batch) | lib.bmm(matrices, matrices)
lib.addmm(p, x, y) | lib.addmv(row, x, row) | lib.addr(x, row, row) | lib.linear(x, y, row)
lib.baddbmm(batch, batch, batch) | lib.addbmm(batch[0], batch, batch) | lib.kron(a, b[:4, :4] * 1)
lib.cross(triples, triples * triples, 1) | lib.einsum('bij,bkj->bik', batch, batch)
lib.tensor_dot(batch, batch, 2) => torch.tensordot(batch, batch, 2)
cholesky inverse det logdet matrix_exp pinv qr: f(definite) | f(definites)
cond: f(factor) | f(matrices / 8 + lib.eye(8))
slogdet: f(definite)[1] | f(definites)[1]
svd: f(a)[0] => f(a)[1] | f(matrices)[0] => f(matrices)[1]
ops.Eigh()(definite)[0] => torch.linalg.eigh(definite)[0]
ops.Eigh()(definites)[0] => torch.linalg.eigh(definites)[0]
matrix_solve=solve: f(definite, b) | f(definites, matrices)
lib.triangular_solve(b, definite)[0] | lib.cholesky_solve(b, factor.tril())
lib.cholesky_inverse(factor.tril())
lib.matrix_power(definite, 5) | lib.matrix_norm(a, 'nuc')
lib.lstsq(points, others) => torch.linalg.lstsq(points, others)[0]
h, t = lib.geqrf(a); lib.orgqr(h, t) | h, t = lib.geqrf(a); lib.ormqr(h, t, b)
lib.lu_solve(b, definite, pivots) | lib.lu_unpack(a, pivots)[::-1]
fft ifft irfft hfft: f(z) | f(z, None, 0)
fft2 ifft2 fftn ifftn irfft2 irfftn hfft2 hfftn: f(z)
rfft rfft2 rfftn ihfft ihfft2 ihfftn fftshift ifftshift: f(x)
lib.fft(flat) | lib.rfft(flat) | lib.rfft(x, n - 3) | lib.rfft2(image) | lib.fftn(batch)
lib.stft(x, n // 2, window=row[: n // 2] * 0 + 1, return_complex=True)
t ravel flatten squeeze adjoint atleast_1d atleast_2d atleast_3d: f(x) * 2
diagonal diag: f(x)
fliplr flipud tril triu: f(x)
lib.rot90(x, 1, (0, 1))
transpose swapaxes movedim: f(image, 1, 3) * 2
lib.reshape(x.T, (-1,)) | lib.permute(image, (0, 2, 3, 1)).contiguous() | lib.unsqueeze(x, 1) * 2
lib.broadcast_to(row, (n, n)) | row.expand_as(q) | flat.view_as(q) * 2 | flat.reshape_as(q) * 2
x.view(-1) * 2 | row.expand((n, n)) | x.sum_to_size(1, n) | x.type_as(q) | lib.Identity()(x)
lib.Unflatten(1, (2, -1))(x) * 2 | lib.narrow(x, 1, 1, n // 2) | lib.select(x, 1, 2)
x.half() | x.bfloat16() | x.double() | x.float()
cat stack: f((x, y), 0) | f((x, y), 1) | f((triples, triples), -1)
hstack vstack dstack column_stack: f((x, y))
split chunk tensor_split: f(x, 4, 1)
hsplit vsplit: f(x, 2)
lib.dsplit(batch, 2) | lib.unbind(x, 1) | lib.block_diag(x, y) | lib.meshgrid(row, row)[0] * 2
lib.cartesian_prod(row, row) | lib.combinations(row) | lib.diag_embed(row)
lib.diagflat(row) | lib.tile(x, (1, 2)) | x.repeat(2, 1) | lib.repeat_interleave(x, 2, 1)
lib.repeat_interleave(x, i % 3, 0) | lib.flip(image, (1, 3)) | lib.roll(x, (1, 2), (0, 1))
pad: f(image, (1, 2, 1, 2)) | f(image, (1, 2, 1, 2), 'reflect')
pad: f(image, (1, 2, 1, 2), 'replicate') | f(image, (1, 2, 1, 2), 'circular')
ZeroPad1d ReflectionPad1d ReplicationPad1d: f(2)(batch)
ZeroPad3d ReflectionPad3d ReplicationPad3d: f(1)(volume)
pixel_shuffle pixel_unshuffle channel_shuffle: f(image, 2)
lib.index_select(x, 0, i) | lib.index_select(x, 1, i) | lib.take(x, ii) | lib.embedding(i, x)
gather: f(x, 0, ii) | f(x, 1, ii)
x[mask] | x[i] | x[:, i] | x[ii, ii.T] | x[::2, 1::3] | lib.masked_select(x, mask)
x.masked_scatter(mask, y) | lib.scatter(x, 1, order, y) | x.index_put((i,), y, True)
scatter_add: f(x, 0, ii, y) | f(x, 1, ii, y)
index_add: f(x, 0, i, y) | f(x, 1, i, y)
index_fill: f(x, 0, i, 2.0) | f(x, 1, i, 2.0)
lib.diagonal_scatter(x, row) | lib.select_scatter(x, row, 1, 2) | lib.slice_scatter(x, y, 1)
conv1d: f(batch, kernel[..., 0])
conv2d conv_transpose2d: f(image, kernel) | f(image, kernel, stride=2)
lib.conv2d(image, kernel[:, :1], groups=c) | lib.Conv3d(c, c, 2)(volume)
lib.conv_tbc(batch, kernel[..., 0].T.contiguous(), row[:c])
avg_pool1d adaptive_avg_pool1d adaptive_max_pool1d: f(batch, 3)
avg_pool2d max_pool2d: f(image, 2) | f(image, 3, 1, 1)
adaptive_avg_pool2d adaptive_max_pool2d: f(image, 3) | f(image, 1)
avg_pool3d max_pool3d adaptive_avg_pool3d adaptive_max_pool3d: f(volume, 2)
lib.MaxPool1d(2, 2)(batch) | lib.lp_pool1d(batch, 2, 2) | lib.lp_pool2d(image, 2, 2)
lib.fractional_max_pool2d(image, 2, c // 2, _random_samples=phases[..., :2])
lib.fractional_max_pool3d(volume, 1, (2, c // 4, c // 4), _random_samples=phases[:1])
u, j = lib.max_pool2d(image, 2, return_indices=True); lib.max_unpool2d(u, j, 2)
u, j = lib.max_pool3d(volume, 2, return_indices=True); lib.max_unpool3d(u, j, 2)
lib.max_unpool1d(x[None], order[None], 1)
lib.unfold(image, 3) | u = lib.unfold(image, 3); lib.fold(u, c, 3)
interpolate: f(image, c * 2) | f(image, c * 3 // 2, mode='bilinear') | f(image, 3, mode='area')
interpolate: f(image, c * 3 // 2, mode='bicubic') | f(image, c // 2, mode='bilinear')
interpolate: f(batch, c * 3, mode='linear') | f(volume, (6, c, c), mode='trilinear')
grid_sample: f(image, grid) | f(image, grid, 'nearest') | f(image, grid, 'bilinear', 'reflection')
grid_sample: f(photos, grid) | f(volume, grid3d)
lib.affine_grid(batch[:, :2, :3], (c, 1, c, c))
lib.batch_norm(x, None, None, row, row, True) | lib.layer_norm(x, (n,), row, row)
lib.group_norm(image, 2) | lib.rms_norm(x, row)[0] => F.rms_norm(x, (n,), row, 1e-6)
nn.InstanceNorm1d(c).set_train()(batch) => nn.InstanceNorm1d(c, affine=True)(batch)
nn.InstanceNorm2d(c).set_train()(image) => nn.InstanceNorm2d(c, affine=True)(image)
nn.InstanceNorm3d(c).set_train()(volume) => nn.InstanceNorm3d(c, affine=True)(volume)
lib.lrn(image, 2, 1.0, 0.1, 0.75) => F.local_response_norm(image, 5, 0.5, 0.75)
lib.bidense(points, others, batch) => F.bilinear(points, others, batch)
lib.Softmax2d()(image) | lib.scaled_dot_product_attention(image, image, image)
RNN GRU LSTM: f(c, c)(batch)[0]
RNNCell GRUCell: f(c, c)(points, others)
lib.LSTMCell(c, c)(points, (others, others))[0]
lib.MultiheadAttention(c, 2)(batch, batch, batch)[0]
mse_loss l1_loss smooth_l1_loss huber_loss PoissonNLLLoss(): f(x, q)
binary_cross_entropy_with_logits multilabel_soft_margin_loss cross_entropy kl_div: f(x, q)
soft_margin_loss hinge_embedding_loss: f(x, signs)
cross_entropy nll_loss multi_margin_loss: f(x, i)
lib.binary_cross_entropy(p, q) | lib.binary_cross_entropy_with_logits(x, q, pos_weight=q[0])
lib.gaussian_nll_loss(x, y, p) | lib.margin_ranking_loss(x, y, signs)
lib.cosine_embedding_loss(x, y, signs[0]) | lib.multilabel_margin_loss(x[:c], order[:c] - 1)
triplet_margin_loss TripletMarginWithDistanceLoss(): f(x, y, p)
lib.CTCLoss()(lib.log_softmax(batch, 2), labels, (c,) * c, (c // 4,) * c)
"""

WITHOUT_GRADIENT = """
sign signbit floor ceil trunc round isnan isinf isfinite isposinf isneginf isreal: f(x)
bessel_j0 bessel_j1 bessel_y0 bessel_y1: f(large)
bessel_k0=modified_bessel_k0 bessel_k1=modified_bessel_k1: f(large)
bessel_k0e=scaled_modified_bessel_k0 bessel_k1e=scaled_modified_bessel_k1: f(large)
igamma igammac zeta: f(large, p * 9)
eq ne lt le gt ge isclose heaviside nextafter floor_divide: f(x, y)
logical_and logical_or logical_xor: f(mask, other_mask) | f(x, y)
bitwise_and bitwise_or bitwise_xor gcd lcm floor_divide remainder: f(ii, order + 1)
bitwise_left_shift bitwise_right_shift: f(ii, 3)
lib.bitwise_not(ii) | lib.logical_not(mask) | lib.round(x, decimals=2)
lib.allclose(x, y) | lib.equal(x, x) | x.bool() | x.int() | x.long() | x.short() | ii.byte()
all any count_nonzero: f(mask) | f(mask, 0) | f(x, 1)
argmax argmin: f(x) | f(x, 0) | f(x, 1) | f(triples, 1)
lib.aminmax(x, axis=1) => torch.aminmax(x, dim=1)
argsort: f(x, dim=0, stable=True) | f(ii.reshape(-1), stable=True)
nonzero argwhere: f(mask)
unique unique_consecutive: f(ii) | f(x) | f(ii, return_inverse=True, return_counts=True)
lib.unique(pairs[: n * c], dim=0) | lib.bincount(ii.reshape(-1)) | lib.histc(x)
s = lib.sort(row)[0]; lib.searchsorted(s, x) | s = lib.sort(x)[0]; lib.searchsorted(s, y)
lib.bucketize(x, [-1.0, 0.0, 1.0]) => s = torch.tensor([-1.0, 0, 1]); torch.bucketize(x, s)
lib.one_hot(i, n) | lib.one_hot(ii % 5, 5) | lib.eye(n) | lib.vander(ones[0]) | lib.arange(n * n)
zeros ones: f((n, n))
zeros_like ones_like: f(x)
lib.full((n, n), 2.0) | lib.full_like(x, 2.0) | x.new_full((n, n), 2.0) | x.fill_(2.0) | x.zero_()
x.new_zeros((n, n)) | x.new_ones((n, n)) | x.copy_(y) | x.fill_diagonal_(2.0)
x.index_copy_(1, order[0], y) | x.put_(order[0], row) | x.tolist()[0][0] | x.numpy()
linspace logspace: f(0, 1, n * n)
tril_indices triu_indices: f(n, n)
bartlett_window blackman_window hamming_window hann_window kaiser_window fftfreq rfftfreq: f(n * n)
geqrf: f(a) | f(matrices)
eigvals: f(a).abs().sum() | f(matrices).abs().sum()
lib.eig(a)[0].abs().sum() | lib.svd(a, compute_uv=False) => torch.linalg.svdvals(a)
"""

RANDOM = """
rand randn: f(n, n)
rand_like randn_like bernoulli dropout: f(p)
dropout1d: f(ones.reshape(1, -1, 4))
dropout2d: f(ones.reshape(1, -1, 2, 2))
dropout3d: f(ones.reshape(1, -1, 1, 2, 2))
lib.rrelu(x) => F.rrelu(x, training=True)
lib.randint(0, n, (n, n)) | lib.randint_like(ii, 0, n) | lib.randperm(n * n) | lib.normal(x, p)
lib.random_poisson((), large) => torch.poisson(large)
lib.multinomial(p, n, True) | lib.multinomial(p, n // 2) | lib.gumbel_softmax(x, 9.0)
x.uniform_() | x.normal_() | x.exponential_() | x.random_(0, n) | x.bernoulli_(0.5)
"""

# Made from the drawn inputs, before the timing.
DERIVED = {
    "z": "lib.polar(p, x)",
    "signs": "lib.sign(y)",
    "order": "lib.argsort(y, stable=True)",
    "definite": "a @ a.T / (8 * len(a)) + lib.eye(len(a)) * 0.85",
    "definites": "matrices @ matrices.mT / 64 + lib.eye(8) * 0.85",
    "factor": "a / len(a) + lib.eye(len(a))",
    "labels": "ii[:c, : c // 4] % (c - 1) + 1",
    "pivots": "(a[0] * 0 + len(a)).int()",
}

# Names of both runtimes that need no line.
NO_TENSOR_WORK = """
backward coalesce cuda data_ptr device dim dtype empty empty_like from_dlpack from_numpy index
is_complex is_contiguous is_floating_point is_nonzero is_pinned is_shared is_signed is_tensor item
ndimension nelement new_empty numel pin_memory register_hook requires_grad_ resize set_ size storage
storage_offset stride to to_dlpack type untyped_storage vmap RNNCellBase
"""
OTHER_SPELLINGS = """
absolute arccos arccosh arcsin arcsinh arctan arctan2 arctanh clip concat divide fix ger greater
greater_equal inv less less_equal moveaxis multiply negative not_equal poisson range row_stack
subtract swapdims true_divide upsample UpsamplingBilinear2d UpsamplingNearest2d ConstantPad1d
ConstantPad2d ConstantPad3d ReflectionPad2d ReplicationPad2d ZeroPad2d CrossEntropyLoss KLDivLoss
"""
# Made of the ops above, or for several processes.
WHOLE_MODELS = """
Transformer TransformerDecoder TransformerDecoderLayer TransformerEncoder TransformerEncoderLayer
multi_head_attention_forward SyncBatchNorm batch_norm_elemt batch_norm_gather_stats_with_counts
batch_norm_stats
"""


def calls(lines: str) -> Iterator[tuple[str, str]]:
    """Each call in MindSpore's form and in PyTorch's."""
    for line in lines.strip().splitlines():
        names, forms = re.fullmatch(r"(?:([\w =()]+): )?(.*)", line).groups("f")
        for name in names.split():
            for form in forms.split(" | "):
                ours, theirs = (
                    re.sub(r"\bf\(", f"lib.{name.split('=')[side]}(", form.split(" => ")[side])
                    for side in (0, -1)
                )
                yield ours, theirs
