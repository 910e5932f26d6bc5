#include <cmath>

#include "sporeling/sporeling.h"
#include "sporeling/testing.h"

namespace sporeling {
namespace {

using testing::AllClose;

TEST_CASE("vjp and jvp multiply by the Jacobian from either side") {
  const auto fn = [](const Tensor& x, const Tensor& y) { return Tensors{x * y, sum(square(x))}; };
  const Tensor x = tensor({1.0, 2.0});
  const Tensor y = tensor({3.0, 5.0});
  const auto [outputs, pull_back] = vjp(fn, x, y);
  CHECK_THAT(outputs[1], AllClose(5));
  CHECK_THAT(pull_back(tensor({1.0, 0.0}), tensor(10.0))[0], AllClose(tensor({23, 40})));
  CHECK_THAT(pull_back(y, tensor(0.0))[1], AllClose(tensor({3, 10})));
  CHECK_THROWS_AS(pull_back(y), ValueError);
  const Tensors slopes = jvp(fn, {x, y}, {tensor({1.0, 1.0}), tensor({0.0, 10.0})}).second;
  CHECK_THAT(slopes[0], AllClose(tensor({3, 25})));
  CHECK_THAT(slopes[1], AllClose(6));

  const nn::Dense dense(2, 1);
  CHECK_THAT(vjp(dense, Weights{dense.weight}, x).second(tensor({2.0}))[1],
             AllClose(tensor({{2, 4}})));
  const auto slope = [](const Tensor& a) {
    return jvp([](const Tensor& b) { return b * b * b; }, a, ones_like(a)).second;
  };
  CHECK_THAT(grad(slope)(x), AllClose(6 * x));
}

TEST_CASE("vmap calls its function once, unless the slices take different branches") {
  int calls = 0;
  const auto fn = [&](const Tensor& row, const Tensor& shared) {
    ++calls;
    return item<bool>(sum(row) > 0) ? row * shared : row;
  };
  const Tensor x = tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  const Tensor w = tensor({10.0, 100.0});
  CHECK_THAT(vmap(fn, {1, std::nullopt}, 1)(x, w), AllClose(x * unsqueeze(w, 1)));
  CHECK(calls == 1);
  CHECK_THAT(vmap(fn, {0, std::nullopt})(tensor({{1.0, 1.0}, {-1.0, -1.0}}), w),
             AllClose(tensor({{10, 100}, {-1, -1}})));
  CHECK_THROWS_AS(vmap(fn)(x, ones({3})), ValueError);

  const auto loss = [](const Tensor& weight, const Tensor& sample) {
    return square(sum(weight * sample));
  };
  CHECK_THAT(vmap(grad(loss), {std::nullopt, 0})(ones({3}), x),
             AllClose(2 * x * sum(x, {1}, true)));
}

TEST_CASE("Elementwise functions take their operands in the stated order") {
  const Tensor x = tensor(0.75);
  const std::vector<std::pair<Tensor, double>> table = {
      {addcmul(x, 2, 3, 4), 24.75},
      {addcdiv(x, 2, 4, 3), 2.25},
      {lerp(x, 2.75, 0.25), 1.25},
      {threshold(x, 1, 9), 9},
      {hard_shrink(x, 0.5), 0.75},
      {soft_shrink(x, 0.5), 0.25},
      {nan_to_num(x / 0, 1, 2, 3), 2},
      {frac(x + 2), 0.75},
      {softsign(x), 3.0 / 7},
      {copy_sign(x, -2), -0.75},
      {hypot(x, 1), 1.25},
      {log_add_exp(x, x), 0.75 + std::log(2)},
      {log_add_exp2(x, x), 1.75},
      {exp2(x), std::exp2(0.75)},
      {log2(x), std::log2(0.75)},
      {log10(x), std::log10(0.75)},
      {lgamma(x), std::lgamma(0.75)},
      {digamma(x + 0.25), -0.5772157},
      {zeta(2, x + 0.25), 1.6449341},
      {igamma(1, x), 1 - std::exp(-0.75)},
      {igammac(1, x), std::exp(-0.75)},
      {bessel_i0(x), std::cyl_bessel_i(0, 0.75)},
      {bessel_i1e(x), std::cyl_bessel_i(1, 0.75) * std::exp(-0.75)},
      {bessel_j1(x), std::cyl_bessel_j(1, 0.75)},
      {bessel_y0(x), std::cyl_neumann(0, 0.75)},
      {bessel_k1(x), std::cyl_bessel_k(1, 0.75)},
      {trunc_mod(-x, 0.5), -0.25},
      {gcd(tensor(12), 18), 6},
      {shift_left(tensor(3), 2), 12},
      {shift_right(tensor(12), 2), 3},
      {bitwise_and(tensor(6), 3), 2},
      {bitwise_or(tensor(6), 3), 7},
      {(next_after(x, tensor(0.0)) - x) * 0x1p24, -1}};
  for (size_t row = 0; row < table.size(); ++row) {
    CAPTURE(row);
    CHECK_THAT(table[row].first, AllClose(table[row].second));
  }
}

TEST_CASE("Distances, clipping, scattering and heads") {
  const Tensor a = tensor({{0.0, 0.0}, {1.0, 2.5}});
  const Tensor b = tensor({{3.0, 4.0}});
  CHECK_THAT(cdist(a, b), AllClose(tensor({{5.0}, {2.5}})));
  const double order = GENERATE(1.0, 2.0, INFINITY);
  const auto distances = [=](const Tensor& x, const Tensor& y) { return cdist(x, y, order); };
  CHECK_THAT(distances, testing::HasCorrectGradients({a, b}, {.order = 2}));

  const Tensors gradients = {tensor({6.0}), tensor({8.0}, DType::Float16)};
  CHECK_THAT(concat(clip_by_global_norm(gradients, 5)), AllClose(tensor({3, 4})));
  CHECK_THAT(clip_by_global_norm(gradients, 11)[1], AllClose(8));
  CHECK_THAT(scatter_along_axis(a, tensor({{1, 1}, {0, 1}}), 2, 1, ScatterMode::Add),
             AllClose(tensor({{0.0, 4.0}, {3.0, 4.5}})));
  const Tensor x = randn({3, 1, 4});
  CHECK(split_heads(x, 2).shape() == Shape{1, 2, 3, 2});
  CHECK_THAT(join_heads(split_heads(x, 2)), AllClose(x));
  CHECK_THROWS_AS(split_heads(x, 3), ValueError);
}

}  // namespace
}  // namespace sporeling
