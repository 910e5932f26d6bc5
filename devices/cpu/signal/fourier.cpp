#include "sporeling/ops/fourier.h"

#include <bit>
#include <numbers>
#include <unsupported/Eigen/FFT>

#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/ops/copy.h"

// Both dtypes are computed as double.
namespace sporeling::cpu {
namespace {

using Z = std::complex<double>;

/// Eigen's transform takes time in proportion to the length's prime factors.
bool has_small_factors(int64_t length) {
  constexpr int64_t kLargestFactor = 31;
  for (int64_t factor = 2; factor <= kLargestFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

/// Transforms lines of one length above 1, on one thread.
class Transform {
 public:
  Transform(int64_t length, bool inverse) : length_(length), inverse_(inverse) {
    fft_.SetFlag(Eigen::FFT<double>::Unscaled);
    if (!has_small_factors(length)) prepare_convolution();
  }

  void operator()(Z* to, const Z* from) {
    if (!chirp_.empty()) return convolve(to, from);
    inverse_ ? fft_.inv(to, from, length_) : fft_.fwd(to, from, length_);
  }

 private:
  // Bluestein: since 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution with a chirp,
  // and that may be padded to a power of two.
  void prepare_convolution() {
    const auto padded = static_cast<int64_t>(std::bit_ceil<uint64_t>((2 * length_) - 1));
    const double step = (inverse_ ? 1 : -1) * std::numbers::pi / static_cast<double>(length_);
    line_.resize(padded);
    for (int64_t k = 0; k < length_; ++k) {
      chirp_.push_back(std::polar(1.0, step * static_cast<double>(k * k % (2 * length_))));
      line_[k] = line_[(padded - k) % padded] = std::conj(chirp_[k]) / static_cast<double>(padded);
    }
    fft_.fwd(filter_, line_);
  }

  void convolve(Z* to, const Z* from) {
    std::ranges::fill(line_, 0);
    for (int64_t k = 0; k < length_; ++k) line_[k] = from[k] * chirp_[k];
    fft_.fwd(spectrum_, line_);
    for (size_t k = 0; k < spectrum_.size(); ++k) spectrum_[k] *= filter_[k];
    fft_.inv(line_, spectrum_);
    for (int64_t k = 0; k < length_; ++k) to[k] = line_[k] * chirp_[k];
  }

  int64_t length_;
  bool inverse_;
  Eigen::FFT<double> fft_;
  std::vector<Z> chirp_;
  std::vector<Z> filter_;
  std::vector<Z> line_;
  std::vector<Z> spectrum_;
};

void transform_lines(const op::Fourier& op, KernelCall& call) {
  const Tensor& pairs = call.inputs[0];
  const int64_t length = pairs.size(-2);
  if (length == 1) return call.outputs.push_back(clone(pairs));
  // Eigen counts in int, and a convolution may be four times as long.
  if (length > int64_t{1} << 28) {
    fail<ValueError>(call.op, "the length must be at most 2**28, but got ", length);
  }
  const Tensor input = arranged(pairs, all_axes(pairs.rank()), DType::Float64);
  const Tensor output = Tensor::empty(pairs.shape(), DType::Float64, call.device);
  // Each piece makes tables of its own, which cost as much as several lines.
  const int64_t grain = 8 + grain_for(8 * length);
  parallel_for(input.numel() / (2 * length), grain, [&](int64_t begin, int64_t end) {
    Transform transform(length, op.inverse);
    for (int64_t start = begin * length; start < end * length; start += length) {
      transform(output.data<Z>() + start, input.data<Z>() + start);
    }
  });
  call.outputs.push_back(cast(output, pairs.dtype()));
}

}  // namespace

const Kernels kKernels([] { add_kernel<op::Fourier, transform_lines>(); });

}  // namespace sporeling::cpu
