#include <cmath>

#include "sporeling/sporeling.h"
#include "sporeling/testing.h"

namespace sporeling {
namespace {

using testing::AllClose;

TEST_CASE("Literals give the shape and the dtype") {
  CHECK(tensor(2).shape().empty());
  CHECK(tensor({2}).shape() == Shape{1});
  CHECK(tensor({{1}, {2}}).shape() == Shape{2, 1});
  CHECK(tensor({{{1, 2}}}).shape() == Shape{1, 1, 2});
  CHECK(tensor({true, false}).dtype() == DType::Bool);
  CHECK(tensor({true, 2}).dtype() == DType::Int64);
  CHECK(tensor({1, 2.5}).dtype() == DType::Float32);
  CHECK(item<double>(tensor(0.1, DType::Float64)) == 0.1);
  CHECK(to_vector<int>(transpose(tensor(std::vector{1, 2, 3, 4}, {2, -1}))) ==
        std::vector{1, 3, 2, 4});
  CHECK(to_vector<bool>(tensor({0, 2})) == std::vector{false, true});
  CHECK(to_vector<int>(tensor(std::vector{true, false})) == std::vector{1, 0});
  CHECK(to_vector<int>(concat({tensor({1}), tensor({2, 3})})) == std::vector{1, 2, 3});
  CHECK_THROWS_AS(tensor({{1, 2}, {3}}), ValueError);
  CHECK_THROWS_AS(tensor(std::vector{1, 2}, {3}), ValueError);
}

TEST_CASE("Subscripts read and write by NumPy's rules") {
  const Tensor x = tensor({{0, 1, 2}, {3, 4, 5}});
  CHECK(item<int>(x[{size_t{1}, -1}]) == 5);
  CHECK_THAT((x[{Slice{}, Slice{.step = -2}}]), AllClose(tensor({{2, 0}, {5, 3}})));
  CHECK_THAT((x[{Ellipsis{}, NewAxis{}, 1}]), AllClose(tensor({{1}, {4}})));
  CHECK_THAT(x[x > 3], AllClose(tensor({4, 5})));
  CHECK_THROWS_AS(x[2], IndexError);

  x[0] = x[1];
  x[1][0] = 9;
  x[x == 4] *= 10;
  auto row = x[0];
  row = x[1];
  row += 1;
  CHECK_THAT(x, AllClose(tensor({{3, 40, 5}, {9, 40, 5}})));
  CHECK_THAT(row, AllClose(tensor({10, 41, 6})));
}

TEST_CASE("Compound operators rebind, and the tape follows them") {
  const auto fn = [](const Tensor& x) {
    Tensor y = x;
    y *= x;
    y -= x;
    y /= 2;
    y[0] += x[1];
    return y;
  };
  const Tensor x = tensor({2.0, 3.0});
  CHECK_THAT(grad(fn)(x), AllClose(tensor({1.5, 3.5})));
  CHECK_THAT(x, AllClose(tensor({2, 3})));
}

TEST_CASE("Tensors print aligned, and large ones by their edges") {
  CHECK(to_text(tensor({{1.5, -2}, {10, 0}})) ==
        "Tensor(shape=(2, 2), dtype=Float32, value=\n[[1.5,  -2],\n [ 10,   0]])");
  CHECK(to_text(tensor(true)) == "Tensor(shape=(), dtype=Bool, value=true)");
  CHECK(to_text(arange(0, 2000, 1, DType::Int32))
            .ends_with("[   0,    1,    2, ..., 1997, 1998, 1999])"));
  CHECK(to_text(broadcast_to(tensor(1), {1 << 20, 1 << 20})).size() < 300);
  CHECK(to_text(tensor(-NAN)).ends_with("value=nan)"));
  CHECK(to_text(zeros({3, 0})).ends_with("[])"));
}

TEST_CASE("An undefined tensor throws") {
  const Tensor none;
  CHECK_THROWS_AS(none.shape(), ValueError);
  CHECK_THROWS_AS(none + 1, ValueError);
  CHECK_THROWS_AS(none[0], ValueError);
  CHECK_THROWS_AS(matmul(ones({1, 1}), none), ValueError);
  CHECK_THROWS_AS(Parameter(none), ValueError);
  CHECK_THROWS_AS(grad([&](const Tensor&) { return none; })(ones({1})), ValueError);
}

}  // namespace
}  // namespace sporeling
