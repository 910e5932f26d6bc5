#include "sporeling/devices/cpu/simd/random/random.h"

#include <cmath>

#include "sporeling/devices/cpu/simd/machinery/special.h"

// The bits are Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3"
// (2011). Its key is the seed, and its counter is a position followed by the stream's index.
namespace sporeling::cpu {
namespace {

/// Each lane holds a 32-bit word in its low half, so that a product fits. The high half is ignored.
using Words = Vector<uint64_t>;
constexpr uint64_t kLowHalf = 0xffffffff;
constexpr int64_t kCounterBytes = 16;
/// Independent chains, to hide the latency of the multiplications.
constexpr int64_t kChains = kCompiledIsa == Isa::Avx512 ? 4 : 2;

Words multiply(Words x, uint32_t factor) {
#if defined(__AVX512F__)
  return _mm512_maskz_mul_epu32(-1, x, Words(factor));
#elif defined(__AVX2__)
  return _mm256_mul_epu32(x, Words(factor));
#elif defined(__SSE2__)
  return _mm_mul_epu32(x, Words(factor));
#else
  return (x.data & kLowHalf) * factor;
#endif
}

Words join(Words low, Words high) { return (low & kLowHalf) | (high << 32); }

/// Writes the output for counters from `position` on, in order, to at least `bytes` bytes.
[[gnu::noinline]] void philox(void* target, RandomStream stream, uint64_t position, int64_t bytes) {
  constexpr int64_t kWidth = kLanes<uint64_t>;
  Words positions(position);
  for (int64_t lane = 0; lane < kWidth; ++lane) positions.data[lane] += lane;
  auto* next = static_cast<uint64_t*>(target);
  for (int64_t done = 0; done < bytes; done += kChains * kWidth * kCounterBytes) {
    std::array<std::array<Words, 4>, kChains> chains;
#pragma GCC unroll 4
    for (auto& words : chains) {
      words = {positions, positions >> 32, Words(stream.index), Words(stream.index >> 32)};
      positions += kWidth;
    }
    Words key_low(stream.seed);
    Words key_high(stream.seed >> 32);
    for (int round = 0; round < 10; ++round, key_low += 0x9e3779b9U, key_high += 0xbb67ae85U) {
#pragma GCC unroll 4
      for (auto& words : chains) {
        const Words a = multiply(words[0], 0xd2511f53U);
        const Words b = multiply(words[2], 0xcd9e8d57U);
        words = {(b >> 32) ^ words[1] ^ key_low, b, (a >> 32) ^ words[3] ^ key_high, a};
      }
    }
#pragma GCC unroll 4
    for (const auto& words : chains) {
      const Words low = join(words[0], words[1]);
      const Words high = join(words[2], words[3]);
      store(next, zip_lo(low, high));
      store(next + kWidth, zip_hi(low, high));
      next += 2 * kWidth;
    }
  }
}

/// One `Word` of random bits for each element of a block.
template <class Word>
struct Bits {
  Bits(RandomStream stream, int64_t first, int64_t count) {
    philox(words.data(), stream, first * sizeof(Word) / kCounterBytes, count * sizeof(Word));
  }
  alignas(64) std::array<Word, kRandomBlock> words;
};

template <class T>
using BitsOf = Bits<typename math::Format<T>::Word>;

/// Evenly spaced values in [0, 1), as fine as `T` is just below 1.
template <class T>
Vector<T> fractions(const BitsOf<T>& bits, int64_t index) {
  const auto words = load(bits.words.data() + index);
  if constexpr (std::same_as<T, float>) {
    return to_float(bits_as<int32_t>(words >> 8)) * 0x1p-24F;
  } else {
    const Vector<T> coarse = bits_as<T>((words >> 12) | std::bit_cast<uint64_t>(1.0)) - 1.0;
    const auto last_bit = Words(0) - ((words >> 11) & 1);
    return coarse + (Vector<T>(0x1p-53) & bits_as<T>(last_bit));
  }
}

template <class T>
Vector<T> spread_out(Vector<T> draws, const Spread& spread) {
  const Vector<T> x = (draws * static_cast<T>(spread.scale)) + static_cast<T>(spread.offset);
  return math::at_most(math::at_least(x, spread.low), spread.high);
}

template <class T>
void uniform(T* block, RandomStream stream, int64_t first, int64_t count, Spread spread) {
  const BitsOf<T> bits(stream, first, count);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    store(block + i, spread_out((fractions<T>(bits, i) * T{2}) - T{1}, spread));
  }
}

/// The Box-Muller transform. Elements `kGap` apart are a pair, whatever the width of a vector.
template <class T>
void normal(T* block, RandomStream stream, int64_t first, int64_t count, Spread spread) {
  constexpr int64_t kGap = 16;
  constexpr size_t kTerms = sizeof(T) == 4 ? 7 : 11;
  constexpr T kPi = std::numbers::pi_v<T>;
  count = (count + (2 * kGap) - 1) / (2 * kGap) * (2 * kGap);
  const BitsOf<T> bits(stream, first, count);
  for (int64_t pair = 0; pair < count / 2; pair += kLanes<T>) {
    const int64_t i = pair + (pair & -kGap);
    const Vector<T> radius = sqrt(math::log_of_normal(T{1} - fractions<T>(bits, i)) * T{-2});
    const Vector<T> turns = fractions<T>(bits, i + kGap) - T{0.5};
    const Vector<T> half_sin = math::sin_near_zero<T, kTerms>(turns * kPi);
    const Vector<T> half_cos = math::sin_near_zero<T, kTerms>((T{0.5} - abs(turns)) * kPi);
    store(block + i, spread_out(radius * (half_cos - half_sin) * (half_cos + half_sin), spread));
    store(block + i + kGap, spread_out(radius * half_sin * (half_cos + half_cos), spread));
  }
}

void quantiles(double* block, RandomStream stream, int64_t first, int64_t count, Spread spread,
               double least, double most) {
  const BitsOf<double> bits(stream, first, count);
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const Vector<double> p = (fractions<double>(bits, i) * (most - least)) + least;
    const Vector<double> w = -math::log_of_normal(
        math::at_least(4.0 * p * (1.0 - p), std::numeric_limits<double>::min()));
    store(block + i,
          spread_out((p + p - 1.0) * math::erfinv_ratio(w) * std::numbers::sqrt2, spread));
  }
}

/// Sixteen bits decide nearly every element. One that ties with the probability draws 64 more, from
/// the far half of the stream.
void bernoulli(bool* block, RandomStream stream, int64_t first, int64_t count, double probability) {
  const double scaled = probability * 0x1p16;
  const auto threshold = static_cast<uint16_t>(std::min(scaled, 0x1p16 - 1));
  const Bits<uint16_t> bits(stream, first, count);
  const auto word_at = [&](int64_t i) {
    uint16_t word = 0;
    std::memcpy(&word, &bits.words[i], sizeof(word));
    return word;
  };
  uint16_t ties = 0;
#pragma omp simd reduction(| : ties)
  for (int64_t i = 0; i < count; ++i) {
    block[i] = word_at(i) < threshold;
    ties |= static_cast<uint16_t>(word_at(i) == threshold);
  }
  for (int64_t i = 0; ties != 0 && i < count; ++i) {
    if (word_at(i) != threshold) continue;
    std::array<uint64_t, 2 * kChains * kLanes<uint64_t>> more;
    philox(more.data(), stream, (uint64_t{1} << 63) + first + i, 1);
    block[i] = static_cast<double>(more[0] >> 11) * 0x1p-53 < scaled - threshold;
  }
}

/// The range times a fraction of 128 bits, which leaves a bias below 2^-64.
void integers(int64_t* block, RandomStream stream, int64_t first, int64_t count, int64_t low,
              uint64_t range) {
  using Wide = unsigned __int128;
  const Bits<std::array<uint64_t, 2>> bits(stream, first, count);
  for (int64_t i = 0; i < count; ++i) {
    const auto [fine, coarse] = bits.words[i];
    const Wide scaled = (Wide{coarse} * range) + (Wide{fine} * range >> 64);
    block[i] = low + static_cast<int64_t>(scaled >> 64);
  }
}

}  // namespace

template <>
const RandomLoops& loops_for<RandomLoops, kCompiledIsa>() {
  static constexpr RandomLoops kLoops = {
      .float32 = {uniform<float>, normal<float>},
      .float64 = {uniform<double>, normal<double>},
      .quantiles = quantiles,
      .bernoulli = bernoulli,
      .integers = integers,
  };
  return kLoops;
}

}  // namespace sporeling::cpu
