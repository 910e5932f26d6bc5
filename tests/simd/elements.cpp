// Converting, moving, folding, sorting and drawing elements.
#include <algorithm>
#include <numbers>
#include <numeric>

#include "check.h"
#include "sporeling/devices/cpu/simd/indexing/sort.h"
#include "sporeling/devices/cpu/simd/machinery/vector.h"
#include "sporeling/devices/cpu/simd/random/random.h"
#include "sporeling/devices/cpu/simd/reduction/reduce.h"

namespace sporeling::cpu {
namespace {

template <class To, class From>
void check_conversion(const std::vector<From>& x, const auto& formula) {
  std::vector<To> y(x.size());
  convert_elements(y.data(), kDTypeOf<To>, x.data(), kDTypeOf<From>, std::ssize(x));
  expect_each("conversion", y, [&](int64_t i) { return formula(exact(x[i])); }, 0);
}

/// To the nearest number of so many significant bits.
auto rounding(int digits) {
  return [=](Exact x) {
    const int exponent = x == 0 ? 0 : std::ilogb(x) + 1 - digits;
    return std::ldexp(std::nearbyint(std::ldexp(x, -exponent)), exponent);
  };
}

void check_conversions() {
  const auto same = [](Exact x) { return x; };
  const auto whole = [](Exact x) { return std::trunc(x); };
  check_conversion<Float16>(varied<float>(67), rounding(11));
  check_conversion<BFloat16>(varied<double>(67), rounding(8));
  check_conversion<float>(varied<double>(67), rounding(24));
  check_conversion<float>(varied<Float16>(67), same);
  check_conversion<double>(varied<BFloat16>(67), same);
  check_conversion<float>(varied<int8_t>(67), same);
  check_conversion<int64_t>(varied<int16_t>(67), same);
  check_conversion<int8_t>(varied<float>(67), whole);
  check_conversion<int64_t>(varied<double>(67), whole);
  check_conversion<uint8_t>(varied<int32_t>(67), [](Exact x) { return x < 0 ? x + 256 : x; });
}

/// Every formula takes these to be rounded correctly.
template <class T>
void check_quotients_and_roots() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = varied<T>(67);
  values.insert(values.end(), {0, Limits::denorm_min(), Limits::max(), Limits::infinity()});
  for (const T x : values) {
    expect("a vector's root", sqrt(Vector<T>(x)).get(0), std::sqrt(x));
    for (const T y : values) expect("a vector's quotient", (Vector<T>(x) / y).get(0), x / y);
  }
}

template <class T>
void check_moves(int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(T);
  std::vector<T> x = varied<T>(rows * columns);
  std::vector<T> y(x.size());
  const auto bytes = [](std::vector<T>& values) {
    return reinterpret_cast<std::byte*>(values.data());
  };
  move_elements({bytes(y), columns * kSize, kSize}, {bytes(x), kSize, rows * kSize}, kDTypeOf<T>,
                rows, columns);
  expect_each("transposing", y, [&](int64_t i) { return x[(i % columns * rows) + (i / columns)]; });
  loops<MoveLoops>().stream(bytes(y), bytes(x), std::ssize(x) * kSize);
  loops<MoveLoops>().finish_streaming();
  expect_each("streaming", y, [&](int64_t i) { return x[i]; });
  fill_elements(y.data(), x.data(), kDTypeOf<T>, std::ssize(y));
  expect_each("filling", y, [&](int64_t) { return x[0]; });
}

template <class T>
void check_folds(int64_t length, int64_t width) {
  std::vector<T> x = varied<T>(2 * length * width);
  const Matrices matrices = {2, length * width, length, width, width};
  const auto at = [&](int64_t column, int64_t row) {
    return exact(x[(((column / width * length) + row) * width) + (column % width)]);
  };
  const auto of = [](Fold fold) { return loops<ReduceLoops>().of(kDTypeOf<T>, fold); };
  std::vector<Wide<T>> folded(2 * width);
  of(Fold::Sum).fold(x.data(), matrices, folded.data());
  expect_each(
      "sum", folded,
      [&](int64_t c) { return sum_over(length, [&](int64_t r) { return at(c, r); }); }, 4);
  if constexpr (!std::is_class_v<T>) {
    std::vector<T> running(x.size());
    of(Fold::Sum).scan(x.data(), matrices, running.data());
    expect_each(
        "scan", running,
        [&](int64_t i) {
          return sum_over((i / width % length) + 1,
                          [&](int64_t r) { return exact(x[i - (r * width)]); });
        },
        4);
  }
  if constexpr (!std::is_integral_v<T>) x[length / 2 * width] = T(NAN);
  for (const Fold fold : {Fold::Max, Fold::Min}) {
    const auto winner = [&](int64_t c) {
      int64_t best = 0;
      for (int64_t r = 1; r < length && !std::isnan(at(c, best)); ++r) {
        if (!(fold == Fold::Max ? at(c, r) <= at(c, best) : at(c, r) >= at(c, best))) best = r;
      }
      return best;
    };
    of(fold).fold(x.data(), matrices, folded.data());
    expect_each("extreme", folded, [&](int64_t c) { return at(c, winner(c)); }, 0);
    if (std::is_class_v<T>) continue;
    std::vector<int64_t> rows(folded.size());
    of(fold).find(x.data(), matrices, rows.data());
    expect_each("place of an extreme", rows, winner);
  }
}

template <class T, class Key>
void check_sort(int64_t count, int64_t wanted, bool descending) {
  const std::vector<T> x = varied<T>(count);
  std::vector<Key> keys(2 * count);
  std::vector<int64_t> found(2 * count);
  loops<SortLoops<Key>>().encode[index_of(kDTypeOf<T>)](x.data(), count, descending, keys.data());
  loops<SortLoops<Key>>().order(keys.data(), count, wanted, &keys[count], found.data());
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, [&](int64_t i, int64_t j) { return descending ? x[i] > x[j] : x[i] < x[j]; });
  found.resize(wanted);
  expect_each("sort", found, [&](int64_t i) { return order[i]; });
}

/// Word `i` of a stream, by Philox4x32-10 as its authors describe it.
uint32_t philox(RandomStream stream, uint64_t i) {
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  std::array counter = {low(i / 4), low(i / 4 >> 32), low(stream.index), low(stream.index >> 32)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t a = uint64_t{0xd2511f53} * counter[0];
    const uint64_t b = uint64_t{0xcd9e8d57} * counter[2];
    counter = {low(b >> 32) ^ counter[1] ^ (low(stream.seed) + (round * 0x9e3779b9)), low(b),
               low(a >> 32) ^ counter[3] ^ (low(stream.seed >> 32) + (round * 0xbb67ae85)), low(a)};
  }
  return counter[i % 4];
}

void check_draws() {
  const RandomStream stream = {0x123456789abcdef, 0xfedcba987654321};
  const Spread plain = {0, 1, -99, 99};
  const auto fraction = [&](int64_t i) {
    return (philox(stream, kRandomBlock + i) >> 8) * 0x1p-24L;
  };
  std::vector<float> x(kRandomBlock);
  loops<RandomLoops>().float32.uniform(x.data(), stream, kRandomBlock, kRandomBlock, plain);
  expect_each("uniform", x, [&](int64_t i) { return (2 * fraction(i)) - 1; }, 0);
  loops<RandomLoops>().float32.normal(x.data(), stream, kRandomBlock, kRandomBlock, plain);
  expect_each("normal", x, [&](int64_t i) {
    const Exact angle = (fraction(i | 16) - 0.5L) * 2 * std::numbers::pi_v<Exact>;
    return std::sqrt(-2 * std::log(1 - fraction(i & ~16))) *
           ((i & 16) != 0 ? std::sin(angle) : std::cos(angle));
  });
  std::vector<double> wide(kRandomBlock);
  loops<RandomLoops>().float64.uniform(wide.data(), stream, 0, kRandomBlock, plain);
  expect_each(
      "uniform", wide,
      [&](int64_t i) {
        return ((((uint64_t{philox(stream, (2 * i) + 1)} << 32) | philox(stream, 2 * i)) >> 11) *
                0x1p-52L) -
               1;
      },
      0);
  std::array<bool, kRandomBlock> kept;
  loops<RandomLoops>().bernoulli(kept.data(), stream, 0, kRandomBlock, 0.25);
  expect_each("Bernoulli", std::vector<int>(kept.begin(), kept.end()), [&](int64_t i) {
    return ((philox(stream, i / 2) >> (i % 2 * 16)) & 0xffff) < 0x4000;
  });
}

}  // namespace

void check_elements() {
  check_conversions();
  check_quotients_and_roots<float>();
  check_quotients_and_roots<double>();
  check_draws();
  for (const int64_t rows : kLengths) {
    for (const int64_t columns : kLengths) {
      check_moves<int8_t>(rows, columns);
      check_moves<int16_t>(rows, columns);
      check_moves<float>(rows, columns);
      check_moves<double>(rows, columns);
      check_folds<float>(rows, columns);
      check_folds<double>(rows, columns);
      check_folds<Float16>(rows, columns);
      check_folds<int32_t>(rows, columns);
      check_folds<int64_t>(rows, columns);
    }
  }
  for (const int64_t count : {7, 67, 3000}) {
    check_sort<float, uint32_t>(count, count, false);
    check_sort<int8_t, uint32_t>(count, count, true);
    check_sort<double, uint64_t>(count, 5, true);
  }
}

}  // namespace sporeling::cpu
