#include "sporeling/programs/mindir/model.h"

#include "sporeling/ops/copy.h"
#include "sporeling/programs/replay/cache.h"

namespace sporeling::mindir {
namespace {

constexpr std::string_view kOp = "GraphCell";
/// A call that is the last thing its graph does takes no frame, so a loop may run for ever.
constexpr size_t kMostFrames = 100'000;

struct Frame {
  const Graph* graph;
  /// The inputs, and the results of the nodes so far.
  std::vector<Value> values;

  size_t next_node() const { return values.size() - graph->inputs.size(); }
};

Frame enter(const Graph& graph, std::vector<Value> arguments) {
  if (arguments.size() != graph.inputs.size()) {
    fail<ValueError>(kOp, "the graph '", graph.name, "' takes ", graph.inputs.size(),
                     " inputs, but got ", arguments.size());
  }
  return {&graph, std::move(arguments)};
}

Value run_operator(const Node& node, std::span<const Value> inputs) {
  const auto located = [&](const Error& error) {
    return join_text("In the model's operator '", node.name, "': ", error.what());
  };
  try {
    return node.run(inputs);
  } catch (const TypeError& error) {
    throw TypeError(located(error));
  } catch (const ValueError& error) {
    throw ValueError(located(error));
  } catch (const IndexError& error) {
    throw IndexError(located(error));
  }
}

void collect_tensors(const Value& value, Tensors& tensors) {
  if (const auto* x = value.get_if<Tensor>()) tensors.push_back(*x);
  if (value.get_if<Sequence>() == nullptr) return;
  for (const Value& item : value.items()) collect_tensors(item, tensors);
}

Value with_each_tensor(const Value& value, const std::function<Tensor(const Tensor&)>& change) {
  if (const auto* x = value.get_if<Tensor>()) return change(*x);
  const auto* sequence = value.get_if<Sequence>();
  if (sequence == nullptr) return value;
  std::vector<Value> items;
  for (const Value& item : sequence->items()) items.push_back(with_each_tensor(item, change));
  return Sequence(std::move(items), sequence->is_list());
}

/// `result` with a copy of each tensor that is on the memory of one of `kept`.
Value apart_from(const std::vector<const detail::Storage*>& kept, const Value& result) {
  return with_each_tensor(result, [&](const Tensor& x) {
    return std::ranges::binary_search(kept, &x.storage()) ? clone(x) : x;
  });
}

}  // namespace

Value Model::run(std::span<const Value> inputs, TensorSpan weights) const {
  if (weights.empty()) weights = parameters;
  if (weights.size() != parameters.size()) {
    fail<ValueError>(kOp, "the model has ", parameters.size(), " parameters, but got ",
                     weights.size());
  }
  Tensors arguments;
  for (const Value& input : inputs) {
    if (input.get_if<Tensor>() == nullptr) return run_nodes(inputs, weights);
    arguments.push_back(input.tensor());
  }
  const auto by_nodes = [&](TensorSpan x) {
    replay::Cache::Result result;
    const auto take_out = [&](const Tensor& y) {
      result.tensors.push_back(y);
      return Tensor();
    };
    const Value value = run_nodes(std::vector<Value>(x.begin(), x.end()), weights);
    result.form = std::make_shared<Value>(with_each_tensor(value, take_out));
    return result;
  };
  const auto [tensors, form] = replays_->call(by_nodes, arguments, weights);
  const Tensor* next = tensors.begin();
  return with_each_tensor(*static_cast<const Value*>(form.get()), [&](auto&) { return *next++; });
}

Value Model::run_nodes(std::span<const Value> inputs, TensorSpan weights) const {
  Tensors held(weights.begin(), weights.end());
  for (const Value& constant : constants) collect_tensors(constant, held);
  std::vector<const detail::Storage*> kept;
  for (const Tensor& x : held) kept.push_back(&x.storage());
  std::ranges::sort(kept);

  const auto read = [&](const Frame& frame, int32_t number) -> Value {
    if (number >= 0) return frame.values[number];
    const auto position = ~static_cast<size_t>(number);
    if (position < weights.size()) return weights[position];
    const Value& constant = constants[position - weights.size()];
    return has_writes ? apart_from(kept, constant) : constant;
  };
  std::vector<Frame> frames = {enter(graphs[0], {inputs.begin(), inputs.end()})};
  while (true) {
    Frame& frame = frames.back();
    const Graph& graph = *frame.graph;
    if (frame.next_node() == graph.nodes.size()) {
      Value result = read(frame, graph.output);
      frames.pop_back();
      if (frames.empty()) return apart_from(kept, result);
      frames.back().values.push_back(std::move(result));
      continue;
    }
    const Node& node = graph.nodes[frame.next_node()];
    std::vector<Value> arguments;
    for (const int32_t number : node.inputs) arguments.push_back(read(frame, number));
    for (const int32_t number : node.last_read) frame.values[number] = {};
    if (node.kind == Node::Kind::Operator) {
      frame.values.push_back(run_operator(node, arguments));
      continue;
    }

    detail::host_hooks.check_interrupt();
    if (arguments[0].get_if<Closure>() == nullptr) arguments[0].reject("a function");
    const Closure callee = *arguments[0].get_if<Closure>();
    arguments.erase(arguments.begin());
    arguments.insert(arguments.begin(), callee.bound.items().begin(), callee.bound.items().end());
    if (&node == &graph.nodes.back() && std::cmp_equal(graph.output, frame.values.size())) {
      frames.pop_back();
    }
    if (frames.size() == kMostFrames) {
      fail<ValueError>(kOp, "calls may nest ", kMostFrames, " deep, but got more");
    }
    frames.push_back(enter(graphs[callee.graph], std::move(arguments)));
  }
}

Tensors Model::operator()(const Tensors& inputs) const {
  Tensors outputs;
  collect_tensors(run(std::vector<Value>(inputs.begin(), inputs.end())), outputs);
  return outputs;
}

}  // namespace sporeling::mindir
