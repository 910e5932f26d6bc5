#include "sporeling/devices/cpu/simd/linalg/narrow.h"

#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/simd/machinery/lanes.h"

namespace sporeling::cpu {
namespace {

using Floats = Vector<float>;
using Words = Vector<uint32_t>;
constexpr int64_t kWidth = kLanes<float>;

/// The processor's own fetching stops at the end of each page.
[[gnu::always_inline]] inline void fetch_later(const void* weights) {
  __builtin_prefetch(static_cast<const char*>(weights) + 4096, 0, 2);
}

template <class Element>
struct Plain {
  static const Element* row(const NarrowRows& rows, int64_t i) {
    return reinterpret_cast<const Element*>(rows.data + (i * rows.stride));
  }

  static void spread(const float* x, int64_t length, float* target) {
    std::copy_n(x, length, target);
  }

  [[gnu::always_inline]] static float dot(const NarrowRows& rows, int64_t i, const float* x) {
    const Element* weights = row(rows, i);
    const auto terms = [=](int64_t at, int64_t lanes) -> Terms<float, 1> {
      fetch_later(weights + at);
      return {load_wide(weights + at, lanes) * load(x + at, lanes)};
    };
    return static_cast<float>(line_sums<float, 1>(rows.length, terms)[0]);
  }

  static void widen(const NarrowRows& rows, float* target) {
    for (int64_t i = 0; i < rows.count; ++i, target += rows.length) {
      for_each_vector<float>(rows.length,
                             [weights = row(rows, i), target](int64_t at, int64_t lanes) {
                               store(target + at, load_wide(weights + at, lanes), lanes);
                             });
    }
  }
};

/// Each word from `source` on in `kRepeats` lanes, as far as the first `lanes` lanes need them.
template <uint32_t kRepeats>
[[gnu::always_inline]] inline Words repeated(const uint32_t* source, int64_t lanes) {
  if constexpr (kRepeats >= kWidth) {
    return *source;
  } else {
    const auto places = []<uint32_t... kLane>(std::integer_sequence<uint32_t, kLane...>) {
      return xsimd::batch_constant<uint32_t, Words::arch_type, (kLane / kRepeats)...>();
    }(std::make_integer_sequence<uint32_t, kWidth>());
    return xsimd::swizzle(load(source, divide_up(lanes, kRepeats)), places);
  }
}

[[gnu::always_inline]] inline Floats as_floats(Words x) { return to_float(bits_as<int32_t>(x)); }

/// The weights of `codes`, or their sum with some factors, whose own sum is `total`.
[[gnu::always_inline]] inline Floats on_grid(Words grids, Floats codes, Floats total) {
  const Floats lowest = bits_as<float>(grids & 0xffff0000U);
  return xsimd::fma(codes, bits_as<float>(grids << 16), lowest * total);
}

/// In each lane, the sum of the products of its two signed 16-bit halves.
[[gnu::always_inline]] inline Words multiply_pairs(Words a, Words b) {
#if defined(__AVX512BW__)
  return _mm512_madd_epi16(a, b);
#elif defined(__AVX2__)
  return _mm256_madd_epi16(a, b);
#else
  const auto high = [](Words x) { return bits_as<int32_t>(x) >> 16; };
  return bits_as<uint32_t>((high(a) * high(b)) + (high(a << 16) * high(b << 16)));
#endif
}

/// A lane multiplies all the codes of one word, by inputs that are rounded to 16-bit integers at a
/// scale of that lane's own. So the spread `x` has a vector of pairs for each place in a half of a
/// word, then one of their sums, and one of the scales.
template <uint32_t kBits>
struct Codes {
  static constexpr uint32_t kPerWord = 32 / kBits;
  static constexpr uint32_t kWordsPerGroup = NarrowRows::kGroup / kPerWord;
  static constexpr uint32_t kPlaces = kPerWord / 2;
  static constexpr uint32_t kMask = (1U << kBits) - 1;

  static const uint32_t* row(const NarrowRows& rows, int64_t i) {
    return reinterpret_cast<const uint32_t*>(rows.data + (i * rows.stride));
  }
  static const uint32_t* grids_of(const NarrowRows& rows, int64_t i) {
    return rows.grids + (i * divide_up(rows.length, NarrowRows::kGroup));
  }

  static void spread(const float* x, int64_t length, float* target) {
    for (int64_t at = 0; at < length; at += kPerWord * kWidth, target += (kPlaces + 2) * kWidth) {
      std::array<float, kPerWord * kWidth> some;
      for (int64_t i = 0; i < std::ssize(some); i += kWidth) {
        store(&some[i], load(x + at + i, std::clamp<int64_t>(length - at - i, 0, kWidth)));
      }
      std::array<std::array<float, kWidth>, kPerWord> columns;
#pragma omp simd
      for (int64_t lane = 0; lane < kWidth; ++lane) {
        SPORELING_UNROLLED for (uint32_t i = 0; i < kPerWord; ++i) columns[i][lane] =
            some[(lane * kPerWord) + i];
      }
      Floats largest(1e-30F);
      for (const auto& column : columns)
        largest = fold::Max::apply(largest, abs(load(column.data())));
      const Floats gain = 32767.0F / largest;
      Words total(0);
      for (uint32_t place = 0; place < kPlaces; ++place) {
        const auto whole = [&](uint32_t i) {
          return bits_as<uint32_t>(nearbyint_as_int(load(columns[i].data()) * gain));
        };
        total += whole(place) + whole(place + kPlaces);
        store(target + (place * kWidth),
              bits_as<float>((whole(place) & 0xffffU) | (whole(place + kPlaces) << 16)));
      }
      store(target + (kPlaces * kWidth), as_floats(total));
      store(target + ((kPlaces + 1) * kWidth), largest / 32767.0F);
    }
  }

  [[gnu::always_inline]] static float dot(const NarrowRows& rows, int64_t i, const float* x) {
    const uint32_t* words = row(rows, i);
    const uint32_t* grids = grids_of(rows, i);
    Floats total(0.0F);
    const auto step = [&](uint64_t at, int64_t lanes) __attribute__((always_inline)) {
      fetch_later(words + at);
      const auto codes = bits_as<uint16_t>(load(words + at, lanes));
      const auto spread = [=](uint32_t i) { return load(x + (at * (kPlaces + 2)) + (i * kWidth)); };
      Words sum(0);
      SPORELING_UNROLLED for (uint32_t place = 0; place < kPlaces; ++place) {
        const Words shifted = bits_as<uint32_t>(codes >> static_cast<int32_t>(place * kBits));
        sum += multiply_pairs(place + 1 < kPlaces ? shifted & (kMask * 0x10001U) : shifted,
                              bits_as<uint32_t>(spread(place)));
      }
      const Words grid = repeated<kWordsPerGroup>(grids + (at / kWordsPerGroup), lanes);
      total =
          xsimd::fma(on_grid(grid, as_floats(sum), spread(kPlaces)), spread(kPlaces + 1), total);
    };
    fetch_later(grids);
    for_each_vector<float>(divide_up(rows.length, kPerWord), step);
    return first_lane(fold_lanes<fold::Sum>(total));
  }

  static void widen(const NarrowRows& rows, float* target) {
    std::array<uint32_t, kWidth> places;
    for (uint32_t lane = 0; lane < kWidth; ++lane) places[lane] = lane % kPerWord * kBits;
    const Words shifts = load(places.data());
    for (int64_t i = 0; i < rows.count; ++i, target += rows.length) {
      const uint32_t* words = row(rows, i);
      const uint32_t* grids = grids_of(rows, i);
      for_each_vector<float>(rows.length, [=](uint64_t at, int64_t lanes) {
        const Words some = repeated<kPerWord>(words + (at / kPerWord), lanes);
        const Words codes =
            (some >> (shifts + static_cast<uint32_t>(at % kPerWord * kBits))) & kMask;
        store(target + at, on_grid(grids[at / NarrowRows::kGroup], as_floats(codes), 1.0F), lanes);
      });
    }
  }
};

template <class Format>
void multiply(const NarrowRows& given, const float* x, const float* bias, float* y) {
  // A copy, because the stores could otherwise change it for all that the compiler knows.
  const NarrowRows rows = given;
  for (int64_t i = 0; i < rows.count; ++i) {
    y[i] = Format::dot(rows, i, x) + (bias != nullptr ? bias[i] : 0);
  }
}

template <class Format>
constexpr NarrowFormat kFormat = {Format::spread, multiply<Format>, Format::widen};

}  // namespace

template <>
const NarrowLoops& loops_for<NarrowLoops, kCompiledIsa>() {
  static constexpr NarrowLoops kLoops = {kFormat<Plain<float>>, kFormat<Plain<Float16>>,
                                         kFormat<Plain<BFloat16>>, kFormat<Codes<8>>,
                                         kFormat<Codes<4>>};
  return kLoops;
}

}  // namespace sporeling::cpu
