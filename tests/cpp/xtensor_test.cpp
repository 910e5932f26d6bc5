#include "sporeling/xtensor.h"

#include <xtensor/containers/xtensor.hpp>
#include <xtensor/views/xview.hpp>

#include "sporeling/sporeling.h"
#include "sporeling/testing.h"

namespace sporeling {
namespace {

using testing::AllClose;

TEST_CASE("An xtensor view shares a tensor's memory and layout, and keeps it alive") {
  const Tensor x = tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  auto view = as_xtensor<float>(transpose(x[{Slice{}, Slice{1}}]));
  CHECK(view(0, 1) == 5);
  view = xt::xarray<float>{{10, 20}, {30, 40}};
  CHECK_THAT(x, AllClose(tensor({{1, 10, 30}, {4, 20, 40}})));
  CHECK(as_xtensor<float>(x * 2)(1, 2) == 80);
  CHECK_THROWS_AS(as_xtensor<double>(x), TypeError);
}

TEST_CASE("A write through xtensor does not reach what the tape has saved") {
  const Tensor factor = tensor({3.0});
  const auto fn = [&](const Tensor& x) {
    const Tensor y = x * factor;
    as_xtensor<float>(factor)(0) = 7;
    return y;
  };
  CHECK_THAT(grad(fn)(ones({1})), AllClose(3));
}

TEST_CASE("A write through the reshape of a convolution reaches it") {
  const Tensor y = convolution(ones({2, 3, 4, 4}), ones({5, 3, 1, 1}), {}, {});
  REQUIRE_FALSE(y.is_contiguous());  // The device chose channels-last.
  reshape(y, {2, -1})[{1, 17}] = -1;
  flatten(y)[2] = -2;
  CHECK(item<float>(y[{1, 1, 0, 1}]) == -1);
  CHECK(item<float>(y[{0, 0, 0, 2}]) == -2);
  CHECK(item<float>(sum(y)) == (158 * 3) - 3);
}

TEST_CASE("A tensor borrows an xtensor lvalue, and takes over an rvalue") {
  xt::xarray<float, xt::layout_type::column_major> array = {{1, 2, 3}, {4, 5, 6}};
  from_xtensor(array)[{0, 1}] = 9;
  CHECK(array(0, 1) == 9);
  const float* memory = array.data();
  const Tensor owner = from_xtensor(std::move(array));
  CHECK(owner.data<float>() == memory);
  CHECK_THAT(owner, AllClose(tensor({{1, 9, 3}, {4, 5, 6}})));
}

TEST_CASE("Expressions stand for tensors, and are copied only if they have no strides to share") {
  const xt::xarray<float> a = {{1, 2}, {3, 4}};
  CHECK(Tensor(a).data<float>() == a.data());
  CHECK(Tensor(xt::view(a, xt::all(), 1)).data<float>() == a.data() + 1);
  CHECK_THAT(Tensor(xt::view(a, xt::range(1, -3, -1), 0)), AllClose(tensor({3, 1})));
  CHECK_THAT(matmul(a, a + 1), AllClose(tensor({{10, 13}, {22, 29}})));
  CHECK_THAT(a - (ones({2}) / a), AllClose(a - (1 / a)));
  CHECK_THAT(grad([](const Tensor& x) { return x * x; })(a), AllClose(2 * a));
  CHECK_THAT(nn::Dense(2, 2, {.weight_init = a, .has_bias = false})(a),
             AllClose(tensor({{5, 11}, {11, 25}})));
}

TEST_CASE("A tensor converts to a container of its rank") {
  using Matrix = xt::xtensor<double, 2>;
  const Matrix y = transpose(tensor({{1, 2}}));
  CHECK((y.shape(0) == 2 && y(1, 0) == 2));
  CHECK_THROWS_AS([]() -> Matrix { return ones({2}); }(), ValueError);
}

}  // namespace
}  // namespace sporeling
