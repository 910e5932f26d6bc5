// The models come from references.py.

#include <catch2/matchers/catch_matchers_string.hpp>

#include "sporeling/programs/replay/replay.h"
#include "sporeling/programs/watch.h"
#include "sporeling/sporeling.h"
#include "sporeling/testing.h"

namespace sporeling {
namespace {

using testing::AllClose;

TEST_CASE("an exported model runs with no Python") {
  const mindir::Model model("branching.mindir");
  const auto saved = load_safetensors("branching.safetensors");
  const Tensor x = saved.at("x");
  CHECK_THAT(model({x})[0], AllClose(saved.at("above")));
  CHECK_THAT(model({-x})[0], AllClose(saved.at("below")));
  CHECK_THROWS_AS(model({}), ValueError);
}

TEST_CASE("an operator that only Python has is named") {
  CHECK_THROWS_WITH(mindir::Model("cholesky.mindir"),
                    Catch::Matchers::ContainsSubstring("not provided in C++: 'Cholesky'"));
}

TEST_CASE("a trace of a model holds for inputs that take the same branch") {
  const mindir::Model model("branching.mindir");
  const auto saved = load_safetensors("branching.safetensors");
  const Tensors example = {ones({5, 3})};
  Watch watch(nullptr, true);
  const Tensors outputs = [&] {
    const detail::Interpreting watched(watch);
    return model(example);
  }();
  const Program* program = watch.finish(outputs);
  REQUIRE(program != nullptr);
  replay::Replay again(*program, example, default_generator().state());
  CHECK_THAT(again.run(std::array{saved.at("x")}).value_or(example)[0],
             AllClose(saved.at("above")));
  CHECK_FALSE(again.run(std::array{-saved.at("x")}).has_value());
}

}  // namespace
}  // namespace sporeling
