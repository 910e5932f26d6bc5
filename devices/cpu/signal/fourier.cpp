#include "sporeling/ops/fourier.h"

#include <bit>
#include <numbers>

#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/machinery/scratch.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/elementwise/complex.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/signal/fourier.h"
#include "sporeling/ops/basics.h"

// The loops transform short lines, many at once. Other lengths are reduced to those.
namespace sporeling::cpu {
namespace {

/// The buffers for longer lines would not stay in the second-level cache.
constexpr int64_t kLongestDirect = 4096;

/// The powers of a root of unity, each as the product of entries of two short tables.
class Roots {
 public:
  Roots(int64_t order, bool inverse) : shift_(std::bit_width<uint64_t>(order) / 2) {
    const auto exact = [&](int64_t power) {
      // Whole quarters of a turn are taken out, so that they give exact results.
      std::complex<double> z =
          std::polar(1.0, std::numbers::pi / 2 * static_cast<double>(4 * power % order) /
                              static_cast<double>(order));
      for (int64_t quarter = 0; quarter < 4 * power / order; ++quarter) z = {-z.imag(), z.real()};
      return inverse ? z : std::conj(z);
    };
    for (int64_t i = 0; i < int64_t{1} << shift_; ++i) fine_.push_back(exact(i));
    for (int64_t i = 0; i < order; i += std::ssize(fine_)) coarse_.push_back(exact(i));
  }

  /// For a `power` below the order.
  template <class T>
  std::complex<T> at(int64_t power) const {
    const auto a = coarse_[power >> shift_];
    const auto b = fine_[power & (std::ssize(fine_) - 1)];
    return {static_cast<T>((a.real() * b.real()) - (a.imag() * b.imag())),
            static_cast<T>((a.real() * b.imag()) + (a.imag() * b.real()))};
  }

 private:
  int shift_;
  std::vector<std::complex<double>> fine_;
  std::vector<std::complex<double>> coarse_;
};

/// The largest divisor that is at most the root. It is 0 if a prime factor is beyond the loops.
int64_t shorter_side(int64_t length) {
  int64_t rest = length;
  for (int64_t factor = 2; factor <= kLargestRadix && rest > 1; ++factor) {
    while (rest % factor == 0) rest /= factor;
  }
  auto side = static_cast<int64_t>(std::sqrt(length));
  while (rest == 1 && length % side != 0) --side;
  return rest == 1 ? side : 0;
}

/// The least length from `least` on whose prime factors are 2, 3 and 5.
int64_t smooth_length(int64_t least) {
  auto best = static_cast<int64_t>(std::bit_ceil<uint64_t>(least));
  for (int64_t fives = 1; fives < best; fives *= 5) {
    for (int64_t odd = fives; odd < best; odd *= 3) {
      best = std::min(best,
                      odd * static_cast<int64_t>(std::bit_ceil<uint64_t>(divide_up(least, odd))));
    }
  }
  return best;
}

/// Writes the transforms of `x` to `y`. Both are [group, number, line, part], and in each either a
/// line's numbers are neighbours or the lines are.
template <class T>
void transform_directly(const Tensor& x, const Tensor& y, int64_t length, bool inverse) {
  const auto& loops = cpu::loops<FourierLoops<T>>();
  const Scratch<std::complex<T>> table(length);
  const Roots roots(length, inverse);
  for (int64_t i = 0; i < length; ++i) table[i] = roots.at<T>(i);
  const int64_t blocks = divide_up(x.size(2), loops.lanes);
  parallel_for(x.size(0) * blocks, grain_for(64 * length), [&](int64_t begin, int64_t end) {
    const Scratch<T> room(4 * length * loops.lanes);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t line = i % blocks * loops.lanes;
      const auto signals = [&](const Tensor& z) {
        const Dims& steps = z.strides();
        return Signals<T>{z.data<T>() + (i / blocks * steps[0]) + (line * steps[2]), z.size(1),
                          z.size(3), steps[2], steps[1]};
      };
      loops.transform(signals(x), signals(y), std::min(loops.lanes, x.size(2) - line), table.data(),
                      length, room.data());
    }
  });
}

// From here on, a tensor is row-major [row, length, parts], and `op.axis` is 1.

Tensor empty_rows(const Tensor& like, int64_t count, int64_t parts) {
  return Tensor::empty({like.size(0), count, parts}, like.dtype(), like.device());
}

/// Each row as a matrix of so many `columns`, which are then the lines.
Tensor by_columns(const Tensor& x, int64_t columns) {
  return detail::cheap_reshape(x, {x.size(0), -1, columns, x.size(2)});
}

Tensor by_rows(const Tensor& x, int64_t columns) { return transpose(by_columns(x, columns), 1, 2); }

/// A copy of `x`, cut or with zeros added to `count` numbers of `parts` parts.
Tensor resized(const Tensor& x, int64_t count, int64_t parts) {
  return contiguous(pad(x, {0, 0, 0}, {0, count - x.size(1), parts - x.size(2)}));
}

template <class T>
void multiply_rows(const Tensor& z, const std::complex<T>* factors) {
  constexpr int64_t kPiece = 4096;
  const int64_t length = z.size(1);
  const int64_t pieces = divide_up(length, kPiece);
  parallel_for(z.size(0) * pieces, grain_for(2 * std::min(length, kPiece)),
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t start = i % pieces * kPiece;
                   auto* numbers = z.data<std::complex<T>>() + (i / pieces * length) + start;
                   loops<ComplexLoops<T>>().multiply(numbers, numbers, factors + start,
                                                     std::min(kPiece, length - start));
                 }
               });
}

template <class T>
Tensor transform_rows(const Tensor& x, const op::Fourier& op);

/// Cooley and Tukey: a row is a matrix, whose columns are transformed and then its rows.
template <class T>
Tensor transform_as_matrix(const Tensor& x, const op::Fourier& op, int64_t rows) {
  const int64_t columns = op.length / rows;
  const int64_t whole_rows = round_up(x.size(1), columns);
  const Tensor z = empty_rows(x, op.length, 2);
  transform_directly<T>(
      by_columns(whole_rows > x.size(1) ? resized(x, whole_rows, x.size(2)) : x, columns),
      by_columns(z, columns), rows, op.inverse);
  const Roots roots(op.length, op.inverse);
  const Scratch<std::complex<T>> turns(op.length);
  parallel_for(rows, grain_for(8 * columns), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t i = 0; i < columns; ++i) turns[(row * columns) + i] = roots.at<T>(row * i);
    }
  });
  multiply_rows(z, turns.data());
  const Tensor y = empty_rows(x, round_up(op.count, rows), op.parts);
  transform_directly<T>(by_rows(z, columns), by_columns(y, rows), columns, op.inverse);
  return contiguous(narrow(y, 1, 0, op.count));
}

/// Bluestein: since 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution with a chirp,
/// and that may be padded to any length.
template <class T>
Tensor transform_by_convolution(const Tensor& x, const op::Fourier& op) {
  const int64_t given = x.size(1);
  const int64_t padded = smooth_length(given + op.count - 1);
  const Roots roots(2 * op.length, op.inverse);
  const Scratch<std::complex<T>> chirp(std::max(given, op.count));
  for (int64_t k = 0, square = 0; k < std::max(given, op.count); square += (2 * k) + 1, ++k) {
    if (square >= 2 * op.length) square -= 2 * op.length;
    chirp[k] = roots.at<T>(square);
  }
  Tensor filter = zeros({1, padded, 2}, x.dtype(), x.device());
  auto* taps = filter.data<std::complex<T>>();
  for (int64_t k = 1 - given; k < op.count; ++k) {
    taps[k < 0 ? k + padded : k] = std::conj(chirp[std::abs(k)]) / static_cast<T>(padded);
  }
  const op::Fourier forward{1, padded, padded, 2, false};
  filter = transform_rows<T>(filter, forward);

  Tensor z = x.size(2) == 2 ? clone(x) : resized(x, given, 2);
  multiply_rows(z, chirp.data());
  z = transform_rows<T>(z, forward);
  multiply_rows(z, filter.data<std::complex<T>>());
  z = transform_rows<T>(z, {1, padded, op.count, 2, true});
  multiply_rows(z, chirp.data());
  return contiguous(narrow(z, 2, 0, op.parts));
}

template <class T>
Tensor transform_rows(const Tensor& x, const op::Fourier& op) {
  const int64_t side = shorter_side(op.length);
  if (side == 0) return transform_by_convolution<T>(x, op);
  if (op.length > kLongestDirect) return transform_as_matrix<T>(x, op, side);
  Tensor y = empty_rows(x, op.count, op.parts);
  const auto as_lines = [](const Tensor& z) { return transpose(unsqueeze(z, 0), 1, 2); };
  transform_directly<T>(as_lines(x), as_lines(y), op.length, op.inverse);
  return y;
}

template <class T>
void transform(const op::Fourier& op, KernelCall& call) {
  const Tensor& given = call.inputs[0];
  if (given.numel() == 0) return copy_into(call.allocate(), 0);
  const int64_t outer = product(given.shape(), 0, op.axis);
  const Tensor x = detail::cheap_reshape(given, {outer, given.size(op.axis), -1, given.size(-1)});
  const int64_t inner = x.size(2);
  Tensor y;
  if (2 * inner > loops<FourierLoops<T>>().lanes && op.length <= kLongestDirect &&
      shorter_side(op.length) > 0) {
    y = Tensor::empty({outer, op.count, inner, op.parts}, x.dtype(), call.device);
    transform_directly<T>(contiguous(x), y, op.length, op.inverse);
  } else {
    const Tensor rows = contiguous(detail::cheap_flatten(transpose(x, 1, 2), 0, 1));
    y = transpose(detail::cheap_reshape(transform_rows<T>(rows, op), {outer, inner, -1, op.parts}),
                  1, 2);
  }
  call.outputs.push_back(detail::cheap_reshape(contiguous(y), call.specs[0].shape).alias());
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::Fourier, []<std::floating_point T> { return transform<T>; }>();
});

}  // namespace sporeling::cpu
