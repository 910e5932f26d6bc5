#include <cmath>

#include "sporeling/sporeling.h"
#include "sporeling/testing.h"

namespace sporeling {
namespace {

using testing::AllClose;
using testing::HasCorrectGradients;

std::vector<double> items(const Tensors& tensors) {
  std::vector<double> values;
  for (const Tensor& x : tensors) values.push_back(item<double>(x));
  return values;
}

TEST_CASE("GradOperation serves every combination of its flags") {
  const bool get_all = GENERATE(false, true);
  const bool get_by_list = GENERATE(false, true);
  const bool sens_param = GENERATE(false, true);
  const Tensor w = tensor(5.0);
  const Tensor unused = tensor(1.0);
  const auto fn = [&](int power, const Tensor& x, const Tensor& y) {
    return pow(x, power) * y * w;
  };
  const auto gradient = GradOperation{get_all, get_by_list, sens_param}(fn, {w, unused});

  const Tensor x = tensor(3.0);
  const Tensor y = tensor(2.0);
  const Gradients g = sens_param ? gradient(2, x, y, tensor(10.0)) : gradient(2, x, y);
  const double s = sens_param ? 10 : 1;
  std::vector<double> of_inputs = {60 * s, 45 * s};
  if (!get_all) of_inputs.resize(get_by_list ? 0 : 1);
  CHECK(items(g.inputs) == of_inputs);
  CHECK(items(g.weights) == (get_by_list ? std::vector{18 * s, 0.0} : std::vector<double>()));
  CHECK_THROWS_AS(sens_param ? gradient(2, x, y) : gradient(2, x, y, y), TypeError);
}

TEST_CASE("Several outputs take a gradient each") {
  const auto gradient =
      GradOperation{.sens_param = true}([](const Tensor& x) { return Tensors{x * 2, x * x}; });
  const Tensor x = tensor(3.0);
  CHECK(items(gradient(x, Tensors{tensor(1.0), tensor(10.0)}).inputs) == std::vector{62.0});
  CHECK_THROWS_AS(gradient(x, x), ValueError);
}

TEST_CASE("grad and value_and_grad pick arguments and weights") {
  const Tensor w = tensor(5.0);
  const Tensor x = tensor(3.0);
  const auto fn = [&](const Tensor& a, const Tensor& b) { return a * b * b * w; };
  CHECK(item<double>(grad(fn)(x, x)) == 45);
  CHECK(item<double>(value_and_grad(fn, 1)(x, x).second) == 90);
  CHECK(items(grad(fn, {1, 0})(x, x)) == std::vector{90.0, 45.0});
  CHECK(items(value_and_grad(fn, {0, 1})(x, x).second) == std::vector{45.0, 90.0});
  CHECK(items(grad(fn, {0}, {w})(x, x).weights) == std::vector{27.0});
  const auto [value, g] = value_and_grad(fn, {1}, {w})(x, x);
  CHECK(items({value, g.inputs[0], g.weights[0]}) == std::vector{135.0, 90.0, 27.0});
  CHECK_THROWS_AS(grad(fn, 2)(x, x), IndexError);
  CHECK_THROWS_AS(grad(fn, {1, 1})(x, x), ValueError);
  CHECK_THROWS_AS(grad([](double a) { return tensor(a); })(1.0), TypeError);
}

TEST_CASE("Gradient functions nest, and an exception ends the recording") {
  const auto fourth = [](const Tensor& x) { return x * x * x * x; };
  CHECK(item<double>(grad(grad(grad(fourth)))(tensor(2.0))) == 48);
  // The inner query must not take the outer variable for its own.
  const auto outer = [](const Tensor& x) {
    return x * grad([&](const Tensor& y) { return x + y; })(x);
  };
  CHECK(item<double>(grad(outer)(tensor(2.0))) == 1);
  CHECK_THROWS_AS(grad([](const Tensor& x) { return reshape(x, {7}); })(tensor(1.0)), ValueError);
  CHECK_FALSE(Backward::is_recorded());
}

TEST_CASE("A custom function has the gradient that it states") {
  const auto forward = [](const Tensor& a, const Tensor& b) { return Tensors{a * b, a + b}; };
  const auto fn = custom_function(
      "Pair", forward, [](const Tensor& a, const Tensor&, const Tensors& out, const Tensors& dout) {
        return Tensors{a * out[0] * dout[0] + 100 * dout[1], Tensor()};
      });
  CHECK(items(grad(fn, {0, 1})(tensor(2.0), tensor(3.0))) == std::vector{112.0, 0.0});
  const auto short_of_one =
      custom_function("Pair", forward, [](const Tensor& a, auto...) { return a; });
  CHECK_THROWS_AS(grad(short_of_one)(tensor(2.0), tensor(3.0)), TypeError);
}

/// x cubed, with the slope `slope(x)`.
auto cube_with(std::function<Tensor(const Tensor&)> slope) {
  return custom_function(
      "Cube", [](const Tensor& x) { return x * x * x; },
      [slope = std::move(slope)](const Tensor& x, const Tensor&, const Tensor& dout) {
        return dout * slope(x);
      });
}

TEST_CASE("The gradient matcher passes a right gradient and fails a wrong one") {
  const Tensor x = tensor({{0.5, -1.0}, {2.0, 1.5}}, GENERATE(DType::Float32, DType::Float64));
  CHECK_THAT(cube_with([](const Tensor& t) { return 3 * t * t; }),
             HasCorrectGradients({x}, {.order = 2}));

  const HasCorrectGradients first_order({x});
  CHECK_FALSE(
      first_order.match(cube_with([](const Tensor& t) { return where(t == 2, 3.03, 3) * t * t; })));
  CHECK(first_order.describe().find("input 0: in shape (2, 2), 1 of 4") != std::string::npos);
  CHECK(first_order.describe().find("at (1, 0)") != std::string::npos);
  CHECK_FALSE(first_order.match(cube_with([](const Tensor& t) { return t * NAN; })));
  CHECK_FALSE(first_order.match([](const Tensor& t) { return t * NAN; }));

  const auto wrong_later = cube_with([](const Tensor& t) { return 3 * t * stop_gradient(t); });
  CHECK_THAT(wrong_later, first_order);
  CHECK_THAT(wrong_later, !HasCorrectGradients({x}, {.order = 2}));
}

TEST_CASE("The gradient matcher sees weights and a sum that hides errors, and changes nothing") {
  const Tensor w = tensor({0.3, 0.7});
  const Tensor x = tensor({1.0, 2.0});
  const auto detached = [&](const Tensor& t) { return t * stop_gradient(w); };
  CHECK_THAT(detached, HasCorrectGradients({x}));
  CHECK_THAT(detached, !HasCorrectGradients({x}, {.weights = {w}}));
  const auto constant_sum = [](const Tensor& t) { return stop_gradient(softmax(t)); };
  CHECK_THAT(constant_sum, !HasCorrectGradients({x}));
  CHECK(w.dtype() == DType::Float32);
  CHECK(to_vector<float>(w) == std::vector{0.3F, 0.7F});
  CHECK_THROWS_AS(HasCorrectGradients({tensor({1, 2})}).match(detached), ValueError);
}

TEST_CASE("The gradient matcher takes a loss of no inputs, and names the parameter at fault") {
  const nn::SequentialCell net(nn::Dense(2, 2));
  const Tensor x = tensor({{1.0, 2.0}});
  const HasCorrectGradients matcher({.weights = net.trainable_params()});
  CHECK(matcher.match([&] { return tanh(net(x)); }));
  CHECK_FALSE(matcher.match([&] { return net(x) + stop_gradient(net.state_dict().at("0.bias")); }));
  CHECK(matcher.describe().find("\n0.bias: in shape (2,), 2 of 2") != std::string::npos);
  CHECK(matcher.describe().find("0.weight") == std::string::npos);
}

TEST_CASE("AllClose says how many elements differ, and where the worst is") {
  const AllClose matcher(tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}));
  CHECK(matcher.match(tensor({{1.000001, 2.0, 3.0}, {4.0, 5.0, 6.0}})));
  CHECK_FALSE(matcher.match(tensor({{1.25, 2.0, 3.0}, {4.0, 5.0, 6.5}})));
  CHECK(matcher.describe().ends_with(
      "in shape (2, 3), 2 of 6 elements differ\n  by more than rtol 1e-05 and atol 1e-05.\n"
      "  The worst is at (1, 2): 6.5, but 6 was expected"));
  CHECK_FALSE(matcher.match(ones({3, 2})));
  CHECK(matcher.describe().ends_with("the shape is (3, 2), but (2, 3) was expected"));
  CHECK_FALSE(matcher.match(Tensor()));
  CHECK(Catch::Detail::stringify(ones({40, 50})[0]) == "Tensor(shape=(50,), dtype=Float32)");
}

TEST_CASE("AllClose is exact about integers, NaN and infinity") {
  const int64_t large = int64_t{1} << 60;
  CHECK_THAT(tensor({large + 1}), !AllClose(tensor({large})));
  CHECK_THAT(tensor({NAN, INFINITY}), AllClose(tensor({NAN, INFINITY})));
  CHECK_THAT(tensor(NAN), !AllClose(1));
  CHECK_THAT(tensor(1.0), !AllClose(INFINITY));
  CHECK_THAT(tensor(1.1), AllClose(1, {.rtol = 0.2}));
}

TEST_CASE("With a card, the device generator gives the CPU and then the card", "[.card]") {
  static size_t runs = 0;
  {
    const testing::OnDevice scope(GENERATE(testing::devices()));
    CHECK(tensor({1, 2}).device().name() == std::array{"CPU", "Ascend:0"}.at(runs++));
  }
  CHECK(default_device().is_cpu());
  CHECK(testing::detail::available_devices().size() == 2);
}

}  // namespace
}  // namespace sporeling
