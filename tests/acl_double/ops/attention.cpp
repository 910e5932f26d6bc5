// Fused attention in the layout BNSD, without dropout, windows or prefixes.
#include <algorithm>
#include <cmath>

#include "core/operator.h"

namespace acl_double {
namespace {

constexpr int64_t kCausalSide = 2048;
constexpr int64_t kStatisticCopies = 8;

enum class Mode : uint8_t { kWindow, kMask, kFromStart, kFromEnd };

struct Attention {
  Attention(const View& query, const View& key, const View& value, double scale, int64_t heads,
            const char* layout)
      : query(query), key(key), value(value), scale(scale) {
    expect_one_of(layout, {"BNSD"});
    expect_dtype(query, kFloats);
    for (const View* view : {&query, &key, &value}) expect_rank(*view, 4, 4);
    expect_tensor(key, query.dtype, {query.shape[0], key.shape[1], keys(), query.shape[3]});
    expect_tensor(value, query.dtype, join(slice(key.shape, 0, 3), {value.shape[3]}));
    expect(heads == query.shape[1] && heads <= 256 && heads % key.shape[1] == 0,
           "headNum must be the query's, at most 256 and a multiple of the key's");
    expect(query.shape[3] <= 768 && value.shape[3] <= query.shape[3],
           "D must be at most 768, and the value's no larger");
    expect(std::max(queries(), keys()) <= 1'000'000, "S is above 10^6");
  }

  void set_masks(const View& real_shift, const View& hidden, int64_t before, int64_t after,
                 int64_t sparse_mode) {
    expect(sparse_mode >= 0 && sparse_mode <= 3, "the double has the sparse modes 0 to 3");
    mode = static_cast<Mode>(sparse_mode);
    shift = real_shift;
    mask = hidden;
    expect_tensor(shift, query.dtype, per_query(keys()));
    expect_dtype(mask, kBool | kU8);
    if (!mask.present) return;
    if (mode >= Mode::kFromStart) return expect_shape(mask, {kCausalSide, kCausalSide});
    expect(mode == Mode::kMask || (before >= queries() && after >= keys()),
           "the double has no windows");
    const int64_t samples = query.shape[0];
    const auto follows = [&](const Dims& leading) {
      return mask.shape == join(leading, {queries(), keys()});
    };
    expect(follows({}) || follows({1, 1}) || follows({samples, 1}) ||
               follows({samples, query.shape[1]}),
           "attenMask has none of the allowed shapes");
  }

  [[nodiscard]] int64_t queries() const { return query.shape[2]; }
  [[nodiscard]] int64_t keys() const { return key.shape[2]; }
  [[nodiscard]] int64_t rows() const { return query.size() / query.shape[3]; }
  [[nodiscard]] Dims per_query(int64_t width) const {
    return join(slice(query.shape, 0, 3), {width});
  }
  // The row of the key and the value that a query's row meets at `position`.
  [[nodiscard]] int64_t partner(int64_t row, int64_t position) const {
    return row / queries() / (query.shape[1] / key.shape[1]) * keys() + position;
  }

  // With no mask nothing is hidden, whatever the mode.
  [[nodiscard]] Values hidden() const {
    if (mask.present && mode < Mode::kFromStart) return mask.read_broadcast(per_query(keys()));
    Values flags(rows() * keys());
    if (!mask.present) return flags;
    // Bytes, as reading four million numbers would slow every call.
    for (int64_t row = 0; row < kCausalSide; ++row) {
      const std::byte* line = mask.storage + mask.offset + row * mask.strides[0];
      fault_unless(mask.strides[1] == 1 &&
                       std::count(line, line + row + 1, std::byte{0}) == row + 1 &&
                       std::count(line + row + 1, line + kCausalSide, std::byte{0}) == 0,
                   "the mask of a causal mode must be 1 above the diagonal, and only there");
    }
    const int64_t lead = mode == Mode::kFromEnd ? keys() - queries() : 0;
    for (int64_t i = 0; i < std::ssize(flags); ++i)
      flags[i] = i % keys() > i / keys() % queries() + lead ? 1 : 0;
    return flags;
  }

  // The shift is scaled too.
  [[nodiscard]] Values scores() const {
    const Values flags = hidden();
    Values values = dots(query.read(), key.read(), key.shape[3]);
    const Values shifts = shift.read_or(std::ssize(values), 0);
    for (auto row = flags.begin(); row != flags.end(); row += keys()) {
      fault_unless(std::count(row, row + keys(), 0) > 0, "a query sees no key");
    }
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = flags[i] != 0 ? -INFINITY : scale * (values[i] + shifts[i]);
    return values;
  }

  // Calls visit(score, of the query's side, of the key's side) with the positions of every product.
  template <class Visit>
  void for_each_product(int64_t width, Visit visit) const {
    const int64_t count = rows() * keys();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t own = i / keys() * width;
      const int64_t other = partner(i / keys(), i % keys()) * width;
      for (int64_t d = 0; d < width; ++d) visit(i, own + d, other + d);
    }
  }

  [[nodiscard]] Values dots(const Values& a, const Values& b, int64_t width) const {
    Values values(rows() * keys());
    for_each_product(width, [&](int64_t i, int64_t p, int64_t q) { values[i] += a[p] * b[q]; });
    return values;
  }

  [[nodiscard]] Kernel forward(const View& out, const View& maxima, const View& sums) const {
    expect_tensor(out, query.dtype, per_query(value.shape[3]));
    expect_tensor(maxima, kF32, per_query(kStatisticCopies));
    expect_tensor(sums, kF32, per_query(kStatisticCopies));
    return [=, *this] {
      Values weights = scores();
      Values peaks;
      Values totals;
      for (auto row = weights.begin(); row != weights.end(); row += keys()) {
        const Number peak = *std::max_element(row, row + keys());
        Number total = 0;
        std::for_each(row, row + keys(), [&](Number& x) { total += x = std::exp(x - peak); });
        std::for_each(row, row + keys(), [&](Number& x) { x /= total; });
        peaks.insert(peaks.end(), kStatisticCopies, peak);
        totals.insert(totals.end(), kStatisticCopies, total);
      }
      const Values v = value.read();
      Values result(out.size());
      for_each_product(value.shape[3],
                       [&](int64_t i, int64_t p, int64_t q) { result[p] += weights[i] * v[q]; });
      out.write(result);
      maxima.write(peaks);
      sums.write(totals);
    };
  }

  View query;
  View key;
  View value;
  double scale;
  View shift;
  View mask;
  Mode mode = Mode::kWindow;
};

void expect_plain(const View& drop_mask, const View& padding_mask, double kept, int64_t precision) {
  expect_absent(drop_mask);
  expect_absent(padding_mask);
  expect(kept == 1 && precision == 0, "the double needs keepProb 1 and innerPrecise 0");
}

}  // namespace

ACLNN(FlashAttentionScore, In query, In key, In value, OptionalIn shift, OptionalIn drop_mask,
      OptionalIn padding_mask, OptionalIn mask, NoInts /*prefix*/, double scale, double kept,
      int64_t before, int64_t after, int64_t heads, const char* layout, int64_t precision,
      int64_t sparse_mode, Out maxima, Out sums, Out /*reserved*/, Out out) {
  expect_plain(drop_mask, padding_mask, kept, precision);
  Attention attention(query, key, value, scale, heads, layout);
  attention.set_masks(shift, mask, before, after, sparse_mode);
  return attention.forward(out, maxima, sums);
}

// As on a card, the weights come from the statistics and the output that the caller passes. The
// shift's gradient is reserved, and never written.
ACLNN(FlashAttentionScoreGrad, In query, In key, In value, In gradient, OptionalIn shift,
      OptionalIn drop_mask, OptionalIn padding_mask, OptionalIn mask, In maxima, In sums,
      OptionalIn /*reserved*/, In output, NoInts /*prefix*/, double scale, double kept,
      int64_t before, int64_t after, int64_t heads, const char* layout, int64_t precision,
      int64_t sparse_mode, Out of_query, Out of_key, Out of_value, Out of_shift) {
  expect_plain(drop_mask, padding_mask, kept, precision);
  Attention attention(query, key, value, scale, heads, layout);
  attention.set_masks(shift, mask, before, after, sparse_mode);
  expect_tensor(output, query.dtype, attention.per_query(value.shape[3]));
  expect_like(gradient, output);
  expect_tensor(maxima, kF32, attention.per_query(kStatisticCopies));
  expect_like(sums, maxima);
  expect_like(of_query, query);
  expect_like(of_key, key);
  expect_like(of_value, value);
  expect_tensor(of_shift, query.dtype, shift.present ? shift.shape : Dims{0});
  const Unordered unordered;
  return [=] {
    const int64_t width = value.shape[3];
    const Values g = gradient.read();
    const Values y = output.read();
    const Values peaks = maxima.read();
    const Values totals = sums.read();
    Values aligned(attention.rows());
    for (size_t i = 0; i < g.size(); ++i) aligned[i / width] += g[i] * y[i];
    Values weights = attention.scores();
    Values slopes = attention.dots(g, value.read(), width);
    for (size_t i = 0; i < weights.size(); ++i) {
      const size_t row = i / attention.keys();
      weights[i] = std::exp(convert(weights[i], kF32) - peaks[row * kStatisticCopies]) /
                   totals[row * kStatisticCopies];
      slopes[i] = scale * weights[i] * (slopes[i] - aligned[row]);
    }
    const Values q = query.read();
    const Values k = key.read();
    Values dq(q.size());
    Values dk(k.size());
    Values dv(value.size());
    attention.for_each_product(query.shape[3], [&](int64_t i, int64_t own, int64_t other) {
      dq[own] += slopes[i] * k[other];
      dk[other] += slopes[i] * q[own];
    });
    attention.for_each_product(
        width, [&](int64_t i, int64_t own, int64_t other) { dv[other] += weights[i] * g[own]; });
    unordered.write(of_query, dq);
    unordered.write(of_key, dk);
    unordered.write(of_value, dv);
  };
}

ACLNN(IncreFlashAttention, In query, Tensors keys, Tensors values, OptionalIn shift,
      OptionalIn mask, Ints lengths, int64_t heads, double scale, const char* layout,
      int64_t key_heads, Out out) {
  expect(!machine().settings.third_generation, "this chip does not have the operator");
  expect(keys.size() == 1 && values.size() == 1, "the double takes one key and one value");
  expect_absent(shift);
  expect_absent(mask);
  expect_dtype(query, kF16 | kBf16);
  const Attention attention(query, keys[0], values[0], scale, heads, layout);
  expect_like(values[0], keys[0]);
  expect(query.contiguous() && keys[0].contiguous() && values[0].contiguous(),
         "the inputs must be contiguous");
  expect(attention.queries() == 1 && query.shape[3] <= 512, "S must be 1, and D at most 512");
  expect((key_heads == 0 ? heads : key_heads) == keys[0].shape[1],
         "numKeyValueHeads is not the key's");
  expect(lengths == Dims(query.shape[0], attention.keys()), "the double takes only full caches");
  return attention.forward(out, {}, {});
}

}  // namespace acl_double
