// Matrix products, transforms and decompositions.
#include <complex>
#include <numbers>

#include "check.h"
#include "sporeling/devices/cpu/simd/convolution/winograd.h"
#include "sporeling/devices/cpu/simd/elementwise/complex.h"
#include "sporeling/devices/cpu/simd/linalg/gemm.h"
#include "sporeling/devices/cpu/simd/linalg/narrow.h"
#include "sporeling/devices/cpu/simd/linalg/spectral.h"
#include "sporeling/devices/cpu/simd/reduction/distance.h"
#include "sporeling/devices/cpu/simd/signal/fourier.h"

namespace sporeling::cpu {
namespace {

/// What a sum of many terms may lose, over one rounding.
constexpr double kLongSum = 16;

std::vector<int64_t> steps(int64_t count, int64_t step) {
  std::vector<int64_t> offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}

template <class T>
void check_gemm(const ProductLoops& product, int64_t rows, int64_t inner) {
  const int64_t width = product.panel_width;
  for (const int64_t columns : {int64_t{1}, width - 1, width}) {
    const std::vector<T> a = varied<T>(rows * inner);
    const std::vector<T> b = varied<T>(columns * inner, 2);
    const std::vector<T> bias = varied<T>(width, 3);
    const std::array offsets = {steps(rows, inner), steps(inner, 1), steps(columns, inner),
                                steps(rows, columns)};
    std::vector<T> panel(inner * width);
    product.pack(panel.data(), width, inner * width, b.data(), {offsets[1].data(), inner, true},
                 {offsets[2].data(), columns});
    std::vector<T> c(rows * columns);
    GemmBlock block = {.a = a.data(),
                       .a_rows = {offsets[0].data(), rows},
                       .a_inner = {offsets[1].data(), inner, true},
                       .b = panel.data(),
                       .b_stride = width,
                       .columns = columns,
                       .c = c.data(),
                       .c_rows = offsets[3].data(),
                       .bias = bias.data()};
    const auto dot = [&](int64_t i) {
      return sum_over(inner, [&](int64_t p) {
        return exact(a[(i / columns * inner) + p]) * b[(i % columns * inner) + p];
      });
    };
    product.multiply_panel(block);
    expect_each("panel", c, [&](int64_t i) { return dot(i) + bias[i % columns]; }, kLongSum);
    if constexpr (std::is_floating_point_v<T>) {
      std::vector<T> both = c;
      both.insert(both.end(), c.begin(), c.end());
      const Epilogue epilogue{std::ssize(c) * int64_t{sizeof(T)}, Epilogue::Limit::Clamp, -1, 2};
      GemmBlock ended = block;
      ended.c = both.data();
      ended.epilogue = &epilogue;
      product.multiply_panel(ended);
      both.resize(c.size());
      expect_each("epilogue", both, [&](int64_t i) {
        return std::clamp(2 * exact(c[i]), exact(T{-1}), exact(T{2}));
      });
    }
    block.b = b.data();
    block.b_stride = inner;
    block.accumulate = true;
    product.multiply_by_dots(block);
    expect_each("dots", c, [&](int64_t i) { return (2 * dot(i)) + bias[i % columns]; }, kLongSum);
  }
}

void check_narrow(const NarrowFormat& format, const NarrowRows& rows, const auto& weight,
                  double slack) {
  std::vector<float> wide(rows.count * rows.length);
  format.widen(rows, wide.data());
  expect_each("widening", wide, weight);
  const std::vector<float> x = varied<float>(rows.length, 3);
  std::vector<float> spread(NarrowFormat::spread_size(rows.length));
  std::vector<float> y(rows.count);
  format.spread(x.data(), rows.length, spread.data());
  format.multiply(rows, spread.data(), nullptr, y.data());
  expect_each(
      "narrow product", y,
      [&](int64_t row) {
        return sum_over(rows.length,
                        [&](int64_t i) { return weight((row * rows.length) + i) * x[i]; });
      },
      slack);
}

template <class E>
void check_plain_weights(const NarrowFormat& format, int64_t length) {
  const std::vector<E> w = varied<E>(2 * length);
  check_narrow(
      format,
      {reinterpret_cast<const std::byte*>(w.data()), length * int64_t{sizeof(E)}, 2, length},
      [&](int64_t i) { return exact(w[i]); }, kLongSum);
}

void check_codes(const NarrowFormat& format, int bits, int64_t length) {
  const std::vector<uint8_t> codes = varied<uint8_t>(length + 4);
  // Each group has the step 2^-bits, and starts from -0.5.
  const std::vector<uint32_t> grids(length, 0xbf000000U | BFloat16(std::ldexp(1.0F, -bits)).bits);
  const auto weight = [&](int64_t i) {
    return std::ldexp((codes[i * bits / 8] >> (i * bits % 8)) % (1 << bits), -bits) - 0.5L;
  };
  // The inputs are rounded to 16 bits.
  check_narrow(format,
               {reinterpret_cast<const std::byte*>(codes.data()), 0, 1, length, grids.data()},
               weight, 100);
}

/// One tile of a 3 by 3 convolution in each channel.
void check_winograd(const WinogradScheme& scheme, int64_t channels) {
  const int64_t side = scheme.tile + 2;
  const auto transformed = [=](WinogradScheme::Transform transform, std::vector<float> from,
                               int64_t cells) {
    std::vector<float> to(cells * channels);
    std::array<Cells, 2> places{};
    for (int64_t i = 0; i < std::ssize(from) / channels; ++i) places[0][i] = &from[i * channels];
    for (int64_t i = 0; i < cells; ++i) places[1][i] = &to[i * channels];
    expect("a Winograd result is finite", transform(places[0], places[1], channels, nullptr), true);
    return to;
  };
  const std::vector<float> x = varied<float>(side * side * channels);
  const std::vector<float> w = varied<float>(9 * channels, 2);
  std::vector<float> products = transformed(scheme.from_input, x, side * side);
  const std::vector<float> factors = transformed(scheme.from_filter, w, side * side);
  for (size_t i = 0; i < products.size(); ++i) products[i] *= factors[i];
  expect_each(
      "Winograd", transformed(scheme.to_output, products, scheme.tile * scheme.tile),
      [&](int64_t i) {
        const int64_t corner = (i / channels / scheme.tile * side) + (i / channels % scheme.tile);
        return sum_over(9, [&](int64_t k) {
          return exact(x[((corner + (k / 3 * side) + (k % 3)) * channels) + (i % channels)]) *
                 w[(k * channels) + (i % channels)];
        });
      },
      kLongSum);
}

template <class T>
void check_complex(int64_t length) {
  using Complex = std::complex<T>;
  const FourierLoops<T>& fourier = loops<FourierLoops<T>>();
  std::vector<T> x = varied<T>(2 * length * fourier.lanes);
  std::vector<T> y(x.size());
  std::vector<T> room(2 * x.size());
  const auto number = [&](int64_t i) { return std::complex<Exact>(x[2 * i], x[(2 * i) + 1]); };
  const auto root = [&](int64_t k) {
    return std::polar(1.0L, -2 * std::numbers::pi_v<Exact> * k / length);
  };
  const auto part = [](std::complex<Exact> z, int64_t i) {
    return i % 2 == 0 ? z.real() : z.imag();
  };
  std::vector<Complex> roots;
  for (int64_t k = 0; k < length; ++k) roots.emplace_back(root(k));
  fourier.transform({x.data(), length, 2, 2 * length, 2}, {y.data(), length, 2, 2 * length, 2},
                    fourier.lanes, roots.data(), length, room.data());
  expect_each(
      "Fourier", y,
      [&](int64_t i) {
        return sum_over(length, [&](int64_t k) {
          return part(number((i / 2 / length * length) + k) * root(i / 2 * k % length), i);
        });
      },
      kLongSum);
  y.resize(2 * length);
  loops<ComplexLoops<T>>().multiply(reinterpret_cast<Complex*>(y.data()),
                                    reinterpret_cast<Complex*>(x.data()), roots.data(), length);
  expect_each("complex product", y,
              [&](int64_t i) { return part(number(i / 2) * root(i / 2), i); });
}

template <class T>
void check_distances(int64_t columns) {
  constexpr int64_t kRows = 5;
  constexpr int64_t kDepth = 9;
  const std::vector<T> down = varied<T>(kRows * kDepth);
  const std::vector<T> across = varied<T>(kDepth * columns, 2);
  std::vector<T> out(kRows * columns);
  loops<DistanceLoops<T>>().by_gap[static_cast<size_t>(Gap::Size)](
      {down.data(), kDepth, 1, across.data(), nullptr, out.data(), columns, kRows, columns,
       kDepth});
  expect_each("distance", out, [&](int64_t i) {
    return sum_over(kDepth, [&](int64_t k) {
      return std::abs(exact(across[(k * columns) + (i % columns)]) -
                      down[(i / columns * kDepth) + k]);
    });
  });
}

/// The factors must multiply back to the matrix.
void check_decompositions(int64_t n) {
  std::vector<double> a = varied<double>(n * n);
  std::vector<double> values(n);
  std::vector<double> u(n * n);
  std::vector<double> v(n * n);
  const auto product = [&](int64_t i) {
    return sum_over(n, [&](int64_t k) {
      return exact(u[(k * n) + (i % n)]) * values[k] * v[(k * n) + (i / n)];
    });
  };
  loops<SpectralLoops>().svd(a.data(), n, n, values.data(), u.data(), v.data());
  expect_each("SVD", a, product, kLongSum);
  for (int64_t i = 0; i < n * n; ++i) a[i] = a[(i % n * n) + (i / n)];
  loops<SpectralLoops>().eigh(a.data(), n, values.data(), u.data());
  v = u;
  expect_each("eigenvectors", a, product, kLongSum);
}

/// The matrix must only stretch each vector, which is not zero.
void check_eigenpairs(int64_t n) {
  const std::vector<double> a = varied<double>(n * n);
  std::vector<std::complex<double>> values(n);
  std::vector<std::complex<double>> vectors(n * n);
  loops<SpectralLoops>().eig(a.data(), n, values.data(), vectors.data());
  for (int64_t i = 0; i < n * n; ++i) {
    std::complex<double> miss = -values[i / n] * vectors[i];
    for (int64_t k = 0; k < n; ++k) miss += a[(k * n) + (i % n)] * vectors[(i / n * n) + k];
    const Exact size =
        std::sqrt(sum_over(n, [&](int64_t k) { return std::norm(vectors[(i / n * n) + k]); }));
    if (!expect("eigenpairs", std::abs(miss) / size, 0, kTolerance<double> * kLongSum)) return;
  }
}

}  // namespace

void check_products() {
  const GemmLoops& gemm = loops<GemmLoops>();
  const NarrowLoops& narrow = loops<NarrowLoops>();
  for (const int64_t length : kLengths) {
    for (const int64_t rows : {1, 3, 13}) {
      check_gemm<float>(gemm.float32, rows, length);
      check_gemm<double>(gemm.float64, rows, length);
      check_gemm<int32_t>(gemm.int32, rows, length);
      check_gemm<int64_t>(gemm.int64, rows, length);
    }
    check_plain_weights<float>(narrow.float32, length);
    check_plain_weights<Float16>(narrow.float16, length);
    check_plain_weights<BFloat16>(narrow.bfloat16, length);
    check_codes(narrow.codes8, 8, length);
    check_codes(narrow.codes4, 4, length);
    check_winograd(loops<WinogradLoops>().small, length);
    check_winograd(loops<WinogradLoops>().large, length);
    check_distances<float>(length);
    check_distances<double>(length);
  }
  for (const int64_t length : {7, 16, 30}) {
    check_complex<float>(length);
    check_complex<double>(length);
    check_decompositions(length);
    check_eigenpairs(length);
  }
}

}  // namespace sporeling::cpu
