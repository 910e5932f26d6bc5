// The models come from references.py.

#include <catch2/matchers/catch_matchers_string.hpp>

#include "sporeling/programs/trace.h"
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
  Trace trace(example);
  const Tensors outputs = [&] {
    const detail::Interpreting traced(trace);
    return model(example);
  }();
  const Program& program = trace.finish(outputs);
  CHECK_THAT(program.run(std::array{saved.at("x")}).value_or(example)[0],
             AllClose(saved.at("above")));
  CHECK_FALSE(program.run(std::array{-saved.at("x")}).has_value());
}

}  // namespace
}  // namespace sporeling
