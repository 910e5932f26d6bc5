#include "sporeling/devices/cpu/simd/indexing/sort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "sporeling/devices/cpu/simd/machinery/vector.h"

namespace sporeling::cpu {
namespace {

template <class Key, class T>
Key key_of(T value) {
  constexpr Key kSign = Key{1} << (std::numeric_limits<Key>::digits - 1);
  if constexpr (std::floating_point<T>) {
    // Adding zero makes the two zeros equal.
    const auto bits = std::bit_cast<Key>(value + T{0});
    const Key ordered = (bits & kSign) != 0 ? ~bits : bits | kSign;
    return std::isnan(value) ? ~Key{0} : ordered;
  } else {
    return static_cast<Key>(value) - static_cast<Key>(std::numeric_limits<T>::min());
  }
}

template <class Key, class T>
void encode(const void* x, int64_t count, bool descending, Key* __restrict keys) {
  const Key flip = descending ? ~Key{0} : 0;
  for (int64_t i = 0; i < count; ++i) keys[i] = key_of<Key>(static_cast<const T*>(x)[i]) ^ flip;
}

/// Up to this many keys, comparing every pair beats the passes of a radix sort.
template <class Key>
constexpr int64_t kFewKeys = kLanes<Key> * sizeof(Key) * 3;

/// Writes the place of each key in stable order. No branch depends on the keys.
template <class Key>
void rank(const Key* keys, int64_t count, Key* __restrict places) {
  alignas(64) std::array<Key, kLanes<Key>> lane_numbers;
  std::iota(lane_numbers.begin(), lane_numbers.end(), 0);
  for (int64_t first = 0; first < count; first += kLanes<Key>) {
    const int64_t lanes = std::min(kLanes<Key>, count - first);
    // The compiler's own vectors, where a true comparison is -1.
    using Native [[gnu::vector_size(sizeof(Vector<Key>))]] = Key;
    const auto own = std::bit_cast<Native>(load(keys + first, lanes).data);
    const auto lane = std::bit_cast<Native>(lane_numbers);
    Native place = {};
    for (int64_t i = 0; i < first; ++i) place = keys[i] <= own ? place + 1 : place;
    for (Key i = 0; i < static_cast<Key>(lanes); ++i) {
      const Key other = keys[first + i];
      place = (other < own) | ((other == own) & (i < lane)) ? place + 1 : place;
    }
    for (int64_t i = first + lanes; i < count; ++i) place = keys[i] < own ? place + 1 : place;
    store<Key>(places + first, std::bit_cast<typename Vector<Key>::register_type>(place), lanes);
  }
}

/// Sorts a byte at a time, lowest first, and skips the bytes on which all keys agree. Returns
/// which of the two arrays of positions holds the result.
template <class Key>
const int64_t* radix_sort(Key* keys, int64_t* positions, int64_t count, Key* other_keys,
                          int64_t* other_positions) {
  const auto digit = [](Key key, size_t byte) { return (key >> (8 * byte)) & 0xffU; };
  std::array<std::array<int64_t, 256>, sizeof(Key)> counts{};
  for (const Key* key = keys; key < keys + count; ++key) {
#pragma GCC unroll 8
    for (size_t byte = 0; byte < sizeof(Key); ++byte) ++counts[byte][digit(*key, byte)];
  }
  for (size_t byte = 0; byte < sizeof(Key); ++byte) {
    auto& next = counts[byte];
    if (next[digit(keys[0], byte)] == count) continue;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), int64_t{0});
    for (int64_t i = 0; i < count; ++i) {
      const Key key = keys[i];
      const int64_t place = next[digit(key, byte)]++;
      other_keys[place] = key;
      other_positions[place] = positions[i];
    }
    std::swap(keys, other_keys);
    std::swap(positions, other_positions);
  }
  return positions;
}

/// A key that at least `wanted` keys do not exceed, and seldom many more. Deals the keys into
/// `groups`, and takes the `wanted`-th smallest of the groups' minima.
template <class Key>
Key threshold(const Key* keys, int64_t count, int64_t wanted, int64_t groups,
              Key* __restrict minima) {
  std::copy_n(keys, groups, minima);
  for (int64_t start = groups; start + groups <= count; start += groups) {
    for (int64_t i = 0; i < groups; i += kLanes<Key>) {
      store(minima + i, xsimd::min(load(minima + i), load(keys + start + i)));
    }
  }
  if (groups > kFewKeys<Key>) {
    std::nth_element(minima, minima + wanted - 1, minima + groups);
    return minima[wanted - 1];
  }
  Key* places = minima + groups;
  rank(minima, groups, places);
  Key chosen = 0;
  for (int64_t i = 0; i < groups; ++i) {
    chosen |= places[i] == static_cast<Key>(wanted - 1) ? minima[i] : 0;
  }
  return chosen;
}

/// Moves the keys up to `limit` to the front, notes where they were, and returns their count.
template <class Key>
int64_t keep_up_to(Key limit, Key* keys, int64_t count, int64_t* positions) {
  int64_t kept = 0;
  for (int64_t start = 0; start < count; start += 64) {
    uint64_t hits = 0;
    const int64_t span = std::min<int64_t>(64, count - start);
    for_each_vector<Key>(span, [&](int64_t i, int64_t lanes) {
      hits |= (load(keys + start + i, lanes) <= Vector<Key>(limit)).mask() << i;
    });
    for (hits &= ~uint64_t{0} >> (64 - span); hits != 0; hits &= hits - 1) {
      positions[kept] = start + std::countr_zero(hits);
      keys[kept] = keys[positions[kept]];
      ++kept;
    }
  }
  return kept;
}

template <class Key>
void order(Key* keys, int64_t count, int64_t wanted, Key* spare, int64_t* positions) {
  int64_t* origins = positions + count;
  const int64_t groups = (2 * wanted / kLanes<Key> + 1) * kLanes<Key>;
  if (2 * groups <= count) {
    count = keep_up_to(threshold(keys, count, wanted, groups, spare), keys, count, origins);
  } else {
    std::iota(origins, origins + count, 0);
  }
  if (count <= kFewKeys<Key>) {
    rank(keys, count, spare);
    for (int64_t i = 0; i < count; ++i) positions[spare[i]] = origins[i];
  } else if (radix_sort(keys, origins, count, spare, positions) == origins) {
    std::copy_n(origins, wanted, positions);
  }
}

/// One pass deals the keys into bins of a few each, and runs of those are ranked.
template <class Key>
void order_even(Key* keys, int64_t count, Key* dealt, int64_t* positions) {
  constexpr int kBinBits = 10;
  constexpr int64_t kRun = 2 * kLanes<Key>;
  Key least = keys[0];
  Key most = least;
  for (int64_t i = 0; i < count; ++i) {
    least = std::min(least, keys[i]);
    most = std::max(most, keys[i]);
  }
  const int shift = std::max<int>(std::bit_width(most - least), kBinBits) - kBinBits;
  // A bin of equal keys is in order as it is.
  int64_t* const origins = shift == 0 ? positions : positions + count;
  std::array<int64_t, 1 << kBinBits> ends{};
  for (int64_t i = 0; i < count; ++i) ++ends[(keys[i] - least) >> shift];
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), int64_t{0});
  for (int64_t i = 0; i < count; ++i) {
    const Key key = keys[i];
    const int64_t place = ends[(key - least) >> shift]++;
    dealt[place] = key;
    origins[place] = i;
  }
  for (int64_t first = 0, bin = 0; shift > 0 && first < count; first = ends[bin++]) {
    while (bin + 1 < std::ssize(ends) && ends[bin + 1] - first <= kRun) ++bin;
    const int64_t size = ends[bin] - first;
    int64_t* const from = origins + first;
    if (size <= kFewKeys<Key>) {
      rank(dealt + first, size, keys);
      for (int64_t i = 0; i < size; ++i) positions[first + keys[i]] = from[i];
    } else if (radix_sort(dealt + first, from, size, keys, positions + first) == from) {
      std::copy_n(from, size, positions + first);
    }
  }
}

template <class Key, class... T>
constexpr SortLoops<Key> loops_of() {
  SortLoops<Key> loops = {.encode = {}, .order = order<Key>, .order_even = order_even<Key>};
  ((loops.encode[index_of(kDTypeOf<T>)] = encode<Key, T>), ...);
  return loops;
}

}  // namespace

template <>
const SortLoops<uint32_t>& loops_for<SortLoops<uint32_t>, kCompiledIsa>() {
  static constexpr auto kLoops =
      loops_of<uint32_t, bool, int8_t, int16_t, int32_t, uint8_t, uint16_t, uint32_t, float>();
  return kLoops;
}

template <>
const SortLoops<uint64_t>& loops_for<SortLoops<uint64_t>, kCompiledIsa>() {
  static constexpr auto kLoops = loops_of<uint64_t, int64_t, uint64_t, double>();
  return kLoops;
}

}  // namespace sporeling::cpu
