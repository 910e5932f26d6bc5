// Values are calculated by hand, and gradients are compared with finite differences.
#include <array>
#include <cmath>
#include <functional>

#include "client.h"

namespace {

void check_near(const Floats& actual, const Floats& expected, float tolerance = 1e-5F) {
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) CHECK(std::abs(actual[i] - expected[i]) <= tolerance);
}

Floats wave(size_t size, float frequency) {
  Floats values(size);
  for (size_t i = 0; i < size; ++i) values[i] = std::sin(frequency * static_cast<float>(i + 1));
  return values;
}

Tensor varied(const Shape& shape, float frequency) {
  return tensor(shape, wave(tensor(shape).size, frequency));
}

Handle all_gradients() {
  const std::array mask{true, true, true};
  return acl<Handle>("aclCreateBoolArray", mask.data(), mask.size());
}

// `forward` writes `output` from `input`, and `actual` is the gradient of dot(output, seed).
void check_gradient(const Tensor& actual, const Tensor& input, const Tensor& output,
                    const Tensor& seed, const std::function<int()>& forward) {
  constexpr float kStep = 0.004F;
  const Floats weights = read(seed);
  const Floats point = read(input);
  Floats slopes(point.size());
  for (size_t i = 0; i < point.size(); ++i) {
    for (const float side : {1.F, -1.F, 0.F}) {
      const float moved = point[i] + side * kStep;
      REQUIRE(acl("aclrtMemcpy", input.data + 4 * i, 4UL, &moved, 4UL, kToDevice) == 0);
      REQUIRE(forward() == 0);
      const Floats values = read(output);
      double dot = 0;
      for (size_t o = 0; o < values.size(); ++o) dot += double{values[o]} * weights[o];
      slopes[i] += static_cast<float>(side * dot / (2 * kStep));
    }
  }
  check_near(read(actual), slopes, 5e-3F);
}

}  // namespace

TEST_CASE("arithmetic, reductions and indexing") {
  start();
  const Tensor x = tensor({2, 3}, Floats{1, 2, 3, 4, 5, 6});
  const Tensor out = tensor({2, 3});
  const Tensor pair = tensor({2});
  const Tensor square = tensor({2, 2});
  Handle transposed = describe(x.data, {3, 2}, 6, kFloat, kNd, {1, 3});
  const Tensor index = tensor<int>({2, 1}, {1, 0}, kInt32);
  run("Sub", x, tensor({2, 1}, Floats{1, 2}), scalar(2), out);
  CHECK(read(out) == Floats{-1, 0, 1, 0, 1, 2});
  run("Mm", x, transposed, square, int8_t{0});
  CHECK(read(square) == Floats{14, 32, 32, 77});
  run("Mean", transposed, ints({0}), false, kFloat, pair);
  CHECK(read(pair) == Floats{2, 5});
  run("Gather", x, 1L, index, describe(pair.data, {2, 1}, 2));
  CHECK(read(pair) == Floats{2, 4});
  run("Triu", x, 1L, out);
  CHECK(read(out) == Floats{0, 2, 3, 0, 0, 6});
  run("Cumsum", x, 1L, kFloat, out);
  CHECK(read(out) == Floats{1, 3, 6, 4, 9, 15});
  const Tensor ranks = tensor<int64_t>({2, 3}, {}, kInt64);
  run("Sort", tensor({2, 3}, Floats{1, 2, 1, 4, 5, 6}), true, -1L, true, out, ranks);
  CHECK(read(out) == Floats{2, 1, 1, 6, 5, 4});
  CHECK(read<int64_t>(ranks) == Shape{1, 0, 2, 2, 1, 0});
}

TEST_CASE("windows") {
  start();
  const Tensor x = tensor({1, 1, 3, 3}, Floats{1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Tensor out = tensor({1, 1, 2, 2});
  run("Convolution", x, tensor({1, 1, 2, 2}, Floats{1, 0, 0, 2}), tensor({1}, Floats{10}),
      ints({2, 2}), ints({1, 0, 0, 1}), ints({1, 1}), false, ints({}), 1L, out, int8_t{0});
  CHECK(read(out) == Floats{14, 10, 30, 16});
  run("AvgPool2d", x, ints({2}), ints({}), ints({0}), true, true, 0L, int8_t{0}, out);
  CHECK(read(out) == Floats{3, 4.5, 7.5, 9});
}

TEST_CASE("rule 19: the operators' surprises") {
  start();
  const Tensor one = tensor({1}, Floats{1});
  const Tensor out = tensor({1});
  const Tensor quotient = tensor<int64_t>({1}, {}, kInt64);
  for (const int mode : {1, 2}) {
    run("DivMod", tensor<int64_t>({1}, {16777217}, kInt64), tensor<int64_t>({1}, {1}, kInt64), mode,
        quotient);
    CHECK(read<int64_t>(quotient)[0] == 16777215 + mode);
  }

  const Tensor total = tensor({1}, Floats{2});
  run("IndexAdd", total, 0L, tensor<int>({1}, {0}, kInt32), one, scalar(1), out);
  CHECK(read(out) == Floats{3});
  CHECK(read(total) == Floats{3});

  const Tensor x = tensor({2, 1}, Floats{1, 5});
  const Tensor running = tensor({1}, Floats{0});
  run("BatchNorm", x, kNull, kNull, kNull, running, true, 0.25, 0.0, tensor({2, 1}), tensor({1}),
      out);
  CHECK(read(out) == Floats{4});
  CHECK(read(running) == Floats{2});
  set("SAVE_INVSTD", "inverse");
  run("BatchNorm", x, kNull, kNull, kNull, kNull, true, 0.25, 0.0, tensor({2, 1}), tensor({1}),
      out);
  CHECK(read(out) == Floats{0.5});

  // Powers of 1 give the corrections of the first step, which moves by exactly the rate.
  const auto setting = [](float value) { return tensor({1}, Floats{value}); };
  const Tensor variable = setting(2);
  run("ApplyAdamW", variable, setting(0), setting(0), one, one, setting(0.1F), setting(0.5F),
      setting(0.9F), setting(0.99F), setting(0), one, kNull, false, false);
  check_near(read(variable), {1.8F});

  // The shift is scaled too, and without a mask a causal mode hides nothing: the weights are 1 : 3.
  const Tensor zeros = tensor({1, 1, 2, 1}, Floats{0, 0});
  const Tensor attended = tensor({1, 1, 1, 1});
  run("FlashAttentionScore", tensor({1, 1, 1, 1}, Floats{1}), zeros,
      tensor({1, 1, 2, 1}, Floats{4, 8}), tensor({1, 1, 1, 2}, Floats{0, 2 * std::log(3.F)}), kNull,
      kNull, kNull, kNull, 0.5, 1.0, 9L, 0L, 1L, "BNSD", 0L, 2L, tensor({1, 1, 1, 8}),
      tensor({1, 1, 1, 8}), tensor({1}), attended);
  check_near(read(attended), {7});
}

TEST_CASE("gradients") {
  start();
  const Shape shape{2, 2, 2, 2};
  const Tensor x = varied(shape, 0.7F);
  const Tensor g = varied(shape, 1.3F);
  const Tensor y = tensor(shape);
  const Tensor dx = tensor(shape);
  const Tensor scale = varied({2}, 0.9F);
  const Tensor dscale = tensor({2});
  std::function<int()> forward;

  SECTION("grouped convolution, ordinary and transposed") {
    const Tensor w = varied({2, 1, 3, 3}, 0.4F);
    const Tensor dw = tensor({2, 1, 3, 3});
    Handle ones = ints({1, 1});
    for (const bool transposed : {false, true}) {
      forward = [&] {
        return run("Convolution", x, w, scale, ones, ones, ones, transposed, ints({0, 0}), 2L, y,
                   int8_t{0});
      };
      run("ConvolutionBackward", g, x, w, ints({2}), ones, ones, ones, transposed, ints({0, 0}), 2,
          all_gradients(), int8_t{0}, dx, dw, dscale);
      check_gradient(dw, w, y, g, forward);
      check_gradient(dscale, scale, y, g, forward);
    }
  }
  SECTION("RMS norm") {
    const Tensor inverse = tensor({2, 2, 2, 1});
    forward = [&, inverse] { return run("RmsNorm", x, scale, 0.1, y, inverse); };
    forward();
    run("RmsNormGrad", g, x, describe(inverse.data, {2, 2, 2}, 8), scale, dx, dscale);
    check_gradient(dscale, scale, y, g, forward);
  }
  SECTION("attention with a mask and shared heads") {
    const Shape shared{2, 1, 3, 2};
    const std::array cache{varied(shared, 0.5F), varied(shared, 1.1F), tensor(shared),
                           tensor(shared)};
    const std::array statistics{tensor({2, 2, 2, 8}), tensor({2, 2, 2, 8})};
    const Tensor mask = tensor<uint8_t>({2, 3}, {0, 0, 1, 0, 0, 0}, kBool);
    forward = [=] {
      return run("FlashAttentionScore", x, cache[0], cache[1], kNull, kNull, kNull, mask, kNull,
                 0.7, 1.0, 9L, 9L, 2L, "BNSD", 0L, 1L, statistics[0], statistics[1], dscale, y);
    };
    forward();
    run("FlashAttentionScoreGrad", x, cache[0], cache[1], g, kNull, kNull, kNull, mask,
        statistics[0], statistics[1], kNull, y, kNull, 0.7, 1.0, 9L, 9L, 2L, "BNSD", 0L, 1L, dx,
        cache[2], cache[3], describe(nullptr, {0}, 0));
    check_gradient(cache[2], cache[0], y, g, forward);
    check_gradient(cache[3], cache[1], y, g, forward);
  }
  SECTION("SiLU") {
    forward = [&] { return run("Silu", x, y); };
    run("SiluBackward", g, x, dx);
  }
  SECTION("layer norm") {
    const Tensor mean = tensor({2, 2, 2, 1});
    const Tensor spread = tensor({2, 2, 2, 1});
    forward = [=] { return run("LayerNorm", x, ints({2}), scale, kNull, 0.1, y, mean, spread); };
    forward();
    run("LayerNormBackward", g, x, ints({2}), mean, spread, scale, kNull, all_gradients(), dx,
        dscale, tensor({2}));
    check_gradient(dscale, scale, y, g, forward);
  }
  for (const std::string name : {"Softmax", "LogSoftmax"}) {
    DYNAMIC_SECTION(name) {
      forward = [&, name] { return run(name, x, 1L, y); };
      forward();
      run(name + "Backward", g, y, 1L, dx);
    }
  }
  for (const int64_t approximate : {0, 1}) {
    DYNAMIC_SECTION("GELU " << approximate) {
      forward = [&, approximate] { return run("GeluV2", x, approximate, y); };
      run("GeluBackwardV2", g, x, approximate == 0 ? "none" : "tanh", dx);
    }
  }
  check_gradient(dx, x, y, g, forward);
  CHECK(count("violations") == 0);
}
