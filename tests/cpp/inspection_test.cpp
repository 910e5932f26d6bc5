// Hooks, golden runs, the profiler and the anomaly mode. The runs come from references.py.

#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "sporeling/sporeling.h"
#include "sporeling/testing.h"

namespace sporeling::nn {
namespace {

using Catch::Matchers::ContainsSubstring;
using testing::AllClose;
using testing::Difference;

struct Accumulating : CellOf<Accumulating> {
  void construct(const Tensor& x, Tensors& seen) {
    seen.push_back(x);
    ++calls;
  }
  int calls = 0;
};

TEST_CASE("Hooks run in order, replace tensors for the call alone, and can be removed") {
  const LSTMCell cell(1, 1);
  const Tensor x = ones({1, 1});
  const LSTMState expected = cell(x, {x, 3 * x});
  const HookHandle first =
      cell.register_forward_pre_hook([](const Cell&, std::span<Tensor> inputs) { inputs[2] += 2; });
  cell.register_forward_hook(
      [](const Cell&, TensorSpan inputs, std::span<Tensor> outputs) { outputs[0] = inputs[2]; });
  cell.register_forward_hook(
      [](const Cell&, TensorSpan, std::span<Tensor> outputs) { outputs[0] *= 2; });
  const LSTMState state = {x, x};
  CHECK_THAT(cell(x, state).c, AllClose(expected.c));
  CHECK_THAT(cell(x, state).h, AllClose(6));
  first.remove();
  CHECK_THAT(cell(x, state).h, AllClose(2));
}

TEST_CASE("A hooked Cell still changes itself and its mutable arguments") {
  Accumulating cell;
  int hooked = 0;
  cell.register_forward_pre_hook([&](const Cell&, std::span<Tensor>) { ++hooked; });
  Tensors seen;
  cell(ones({1}), seen);
  CHECK((seen.size() == 1 && cell.calls == 1 && hooked == 1));
  CHECK_THROWS_AS(Cell().register_forward_hook({}), TypeError);
}

/// The model of net.golden.
template <class Activation>
SequentialCell model(Activation activation, const ConvOptions& options = {.has_bias = true}) {
  SequentialCell net(
      SequentialCell(Conv2d(2, 3, 3, options), BatchNorm2d(3), std::move(activation)), Flatten(),
      Dense(48, 2));
  net.set_train();
  return net;
}

Difference difference(const SequentialCell& net, const testing::GoldenOptions& options = {}) {
  return testing::compare_golden_run(net, "net.golden", options).value_or(Difference{"none"});
}

const Cell& cell_at(const Cell& net, const std::string& path) {
  const auto cells = net.cells_and_names();
  return *std::map(cells.begin(), cells.end()).at(path);
}

TEST_CASE("A golden run passes, and leaves the model as it was", "[each_device]") {
  const testing::OnDevice scope(GENERATE(testing::devices()));
  const SequentialCell net = model(Tanh());
  const Tensor weight = clone(net.state_dict().at("2.weight"));
  CHECK_THAT(net, testing::MatchesGoldenRun("net.golden"));
  CHECK_THAT(net.state_dict().at("2.weight"), AllClose(weight));
  CHECK_THAT(net.state_dict().at("0.1.moving_mean"), AllClose(0));
  CHECK_THAT(Dense(4, 3, {.dtype = DType::BFloat16}), testing::MatchesGoldenRun("narrow.golden"));
  CHECK_THROWS_AS(testing::compare_golden_run(net, "dtypes.safetensors"), ValueError);
}

TEST_CASE("A golden run blames the Cell whose own code is wrong") {
  const Difference wrong_layer = difference(model(Sigmoid()));
  CHECK((wrong_layer.layer == "0.2" && wrong_layer.tensor == "output 0 of '0.2'"));
  CHECK_THAT(wrong_layer.details, ContainsSubstring("The worst is at ("));
  CHECK(difference(model([](const Tensor& x) { return sigmoid(x); })).layer == "0");
  CHECK(difference(model([](const Tensor& x) { return tanh(x); })).layer == "none");
  CHECK(difference(model(Sigmoid()), {.skip = {"0"}}).tensor == "input 0 of '1'");
  CHECK(difference(model(Tanh(), {})).tensor == "the parameter '0.0.bias'");
  // The last layer then refuses its input.
  CHECK(difference(model(Tanh(), {.pad_mode = "valid", .has_bias = true})).layer == "0.0");
}

/// The first block of that model, with a fault, as a Cell that does not report its calls.
struct Unseen : Cell {
  Tensor operator()(const Tensor& x) const { return tanh(norm(abs(conv(x)))); }

  Conv2d& conv = add("0", Conv2d(2, 3, 3, {.has_bias = true}));
  BatchNorm2d& norm = add("1", BatchNorm2d(3));
};

TEST_CASE(
    "A Cell that does not report its calls is blamed for what it makes, not for what it gets") {
  SequentialCell net(Unseen{}, Flatten(), Dense(48, 2));
  net.set_train();
  CHECK(difference(net).layer == "0");
  const auto doubling = [&](TensorSpan x) { return Tensors{net(2 * x[0])}; };
  CHECK(difference(net, {.call = doubling}).layer.empty());
}

TEST_CASE("A golden run finds a wrong gradient") {
  const SequentialCell net = model(Tanh());
  const HookHandle hook =
      cell_at(net, "0.2")
          .register_forward_hook([](const Cell&, TensorSpan, std::span<Tensor> outputs) {
            outputs[0] = stop_gradient(outputs[0]);
          });
  CHECK(difference(net).layer == "0.2");
  CHECK(difference(net, {.gradients = false}).layer == "none");
  hook.remove();
  net.get_parameters()[0].set_requires_grad(false);
  CHECK(difference(net).tensor == "the gradient of '0.0.weight'");
}

TEST_CASE("Profilers count ops until they stop, in any order") {
  const Tensor x = ones({4});
  Profiler outer;
  std::ignore = x * x;
  const Profiler inner;
  std::ignore = x * x;
  outer.stop();
  std::ignore = x * x * x;
  REQUIRE(outer.summary().size() == 1);
  CHECK(outer.summary()[0].op == "Mul");
  CHECK(outer.summary()[0].output_bytes == 32);
  CHECK(inner.summary()[0].calls == 3);
}

TEST_CASE("The anomaly mode names the op and its Cell, and lets a mask through") {
  const SequentialCell net(ReLU(), SequentialCell([](const Tensor& x) { return sqrt(x); }));
  {
    const DetectAnomaly scope;
    CHECK_THROWS_WITH(log(-ones({2})), "'Log' made a NaN.");
    CHECK_THROWS_WITH(grad(net)(zeros({1})),
                      "In the backward pass, the gradient of 'Sqrt' in '1' made an infinity.");
    CHECK_THAT(softmax(tensor({1.0, -INFINITY}) + 1), AllClose(tensor({1, 0})));
    CHECK_THAT(grad(net)(ones({1})), AllClose(0.5));
  }
  CHECK_NOTHROW(log(-ones({2})));
}

}  // namespace
}  // namespace sporeling::nn
