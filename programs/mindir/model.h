#pragma once

#include <functional>
#include <map>

#include "sporeling/programs/mindir/value.h"

namespace sporeling::replay {
class Cache;
}  // namespace sporeling::replay

// Models in MindSpore's format. Unlike a Program, one has branches and loops and computes its
// sizes, so running it makes ordinary calls: they can be differentiated, and traced.
namespace sporeling::mindir {

using Attributes = std::map<std::string, Value, std::less<>>;
/// Runs an operator on its inputs, which include no monad.
using Operator = std::function<Value(std::span<const Value> inputs)>;
/// Provides the operators that C++ lacks. It gives an empty function for an unknown name.
using Provider = std::function<Operator(const std::string& name, const Attributes& attributes)>;

struct Node {
  enum class Kind : uint8_t { Operator, Call };
  Kind kind;
  std::string name;
  /// For a call, the first input is the function.
  Operator run;
  /// A graph's inputs have the first numbers, and each node has the next. Below zero, `~number` is
  /// a position among the model's parameters and then its constants.
  std::vector<int32_t> inputs;
  /// The values that no later node reads.
  std::vector<int32_t> last_read;
  /// Of its result, if the file says.
  std::vector<Shape> shapes;
};

struct Graph {
  std::string name;
  std::vector<std::string> inputs;
  std::vector<Node> nodes;
  int32_t output = 0;
};

class Model {
 public:
  /// Throws ValueError for a file that is damaged, foreign or has an unknown operator.
  explicit Model(const std::string& path, const Provider& provider = {});

  /// `weights` takes the place of `parameters`, unless it is empty. Shapes that recur are replayed.
  Value run(std::span<const Value> inputs, TensorSpan weights = {}) const;
  /// For a model of tensors. Returns those of its result, depth first.
  Tensors operator()(const Tensors& inputs) const;

  /// The first is the one that is called. Constant `1 + i` is the closure of graph `i`.
  std::vector<Graph> graphs;
  std::vector<std::string> parameter_names;
  std::vector<Tensor> parameters;
  std::vector<Value> constants;
  /// Whether an operator may overwrite its input, so that a value must be copied to be kept.
  bool has_writes = false;

 private:
  Value run_nodes(std::span<const Value> inputs, TensorSpan weights) const;

  std::shared_ptr<replay::Cache> replays_;
};

}  // namespace sporeling::mindir
