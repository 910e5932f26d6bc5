#include "sporeling/testing/golden.h"

#include <cmath>
#include <deque>
#include <ranges>

#include "sporeling/ops/ops.h"
#include "sporeling/transforms.h"

// The format and the rules are those of Python's `golden.py`, and docs/golden.md states them.
namespace sporeling::testing {
namespace {

constexpr std::string_view kOp = "golden run";
constexpr std::string_view kParameter = "parameter:";
constexpr std::string_view kGradient = "gradient:";
// A gradient that is 0 but for rounding, such as a bias's before a norm, has no scale of its own.
constexpr double kShareOfLargestGradient = 1e-2;

std::string named(const std::string& path) { return path.empty() ? "the model" : "'" + path + "'"; }

std::string parent_of(const std::string& path) {
  const size_t dot = path.rfind('.');
  return dot == std::string::npos ? "" : path.substr(0, dot);
}

Tensor copy_of(const Tensor& x) {
  const sporeling::detail::Scoped<sporeling::detail::Mode> unseen(sporeling::detail::mode(), {});
  return x.device().is_cpu() ? clone(x) : to_device(x, cpu_device());
}

double largest_of(const Tensor& x) {
  if (x.numel() == 0) return 0;
  const Tensor sizes = is_complex(x.dtype()) ? abs(x) : abs(cast(x, DType::Float64));
  return item(amax(where(sizes < INFINITY, sizes, 0))).as<double>();
}

double usual_rtol(DType dtype) {
  if (is_half(dtype)) return dtype == DType::Float16 ? 1e-2 : 5e-2;
  return part_type(dtype) == DType::Float32 ? 1e-4 : 1e-9;
}

struct Call {
  std::string key(std::string_view side, size_t position) const {
    return join_text(side, ":", path, ":", number, ":", position);
  }
  size_t count(std::string_view side, const TensorDict& tensors) const {
    size_t found = 0;
    while (tensors.contains(key(side, found))) ++found;
    return found;
  }
  std::string describe(std::string_view side, size_t position) const {
    return join_text(side, " ", position, " of ", named(path),
                     number > 0 ? " in its call " + sporeling::to_text(number) : "");
  }

  std::string path;
  int64_t number = 0;
  const Call* caller = nullptr;
};

/// One pass through a model, and perhaps back. At its end the model is as it was.
class Run {
 public:
  explicit Run(const nn::Cell& net) : net_(net) {
    for (const auto& [name, parameter] : net.state_dict()) before_[name] = copy_of(parameter);
    for (const auto& [path, cell] : net.cells_and_names()) {
      if (cell == &net || !cell->reports_calls()) continue;
      hooks_.push_back(cell->register_forward_pre_hook(
          [this, name = path](const nn::Cell& /*cell*/, std::span<Tensor> inputs) {
            enter(name, inputs);
          }));
      hooks_.push_back(
          cell->register_forward_hook([this](const nn::Cell& /*cell*/, TensorSpan /*inputs*/,
                                             std::span<Tensor> outputs) { leave(outputs); }));
    }
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() {  // NOLINT(bugprone-exception-escape): the values are the model's own.
    for (const nn::HookHandle& hook : hooks_) hook.remove();
    net_.load_state_dict(before_, false);
  }

  void run(const TensorDict& golden, const GoldenOptions& options, bool gradients) {
    Tensors inputs;
    const Call root;
    for (size_t i = 0; i < root.count("input", golden); ++i) {
      inputs.push_back(to_device(clone(golden.at(root.key("input", i))), default_device()));
    }
    const auto forward = [&](TensorSpan given) {
      Tensors watched = inputs;
      // An integer stays a constant, which the model may write to.
      for (size_t i = 0; i < given.size(); ++i)
        watched[i] = is_floating(given[i].dtype()) ? given[i] : inputs[i];
      enter("", watched);
      Tensors outputs = options.call(watched);
      leave(outputs);
      return outputs;
    };
    if (!gradients) {
      forward({});
      return;
    }
    const Parameters parameters = net_.get_parameters();
    const PullBack pull_back(forward, inputs, Weights(parameters));
    Tensors seeds;
    for (const Tensor& y : pull_back.outputs()) {
      const auto seed = golden.find(join_text(kGradient, root.key("output", seeds.size())));
      const bool fits = seed != golden.end() && seed->second.shape() == y.shape();
      seeds.push_back(fits ? to_device(cast(seed->second, y.dtype()), y.device()) : zeros_like(y));
    }
    const Tensors found = pull_back(seeds);
    for (size_t i = 0; i < parameters.size(); ++i) {
      tensors[join_text(kGradient, kParameter, parameters[i].name())] = found[inputs.size() + i];
    }
  }

  TensorDict tensors;
  std::map<std::string, int64_t> counts;
  /// The beginning ("input") and the end ("output") of each call.
  std::vector<std::pair<std::string_view, const Call*>> events;

 private:
  void enter(const std::string& path, std::span<Tensor> inputs) {
    running_ = &calls_.emplace_back(Call{path, counts[path]++, running_});
    watch("input", *running_, inputs);
  }
  void leave(std::span<Tensor> outputs) {
    watch("output", *std::exchange(running_, running_->caller), outputs);
  }

  void watch(std::string_view side, const Call& call, std::span<Tensor> values) {
    events.emplace_back(side, &call);
    autograd::Tape* tape = sporeling::detail::mode().tape;
    const Tensors given(values.begin(), values.end());
    for (size_t i = 0; i < values.size(); ++i) {
      const Tensor& kept = tensors[call.key(side, i)] = copy_of(values[i]);
      if (!is_floating(kept.dtype()) || values[i].is_literal()) continue;
      // How attention shares a gradient among (x, x, x) is its own affair.
      const auto is_this = [&](const Tensor& x) { return x.is_same(given[i]); };
      if (const size_t first = std::ranges::find_if(given, is_this) - given.begin(); first < i) {
        values[i] = values[first];
        continue;
      }
      if (!autograd::is_tracked(values[i])) {
        tensors["constant:" + call.key(side, i)] = kept;
        continue;
      }
      Tensor& gradient = tensors[join_text(kGradient, call.key(side, i))];
      gradient = broadcast_to(zeros({}, kept.dtype(), cpu_device()), kept.shape());
      // A view has the gradient of this use alone, and a write to it still reaches the tensor.
      values[i] = squeeze(unsqueeze(values[i], 0), {0});
      tape->add_hook(values[i], [&gradient](const Tensor& arriving) {
        gradient = copy_of(arriving);
        return arriving;
      });
    }
  }

  const nn::Cell& net_;
  TensorDict before_;
  std::vector<nn::HookHandle> hooks_;
  std::deque<Call> calls_;
  const Call* running_ = nullptr;
};

class Comparison {
 public:
  Comparison(const nn::Cell& net, const Run& run, const TensorDict& golden,
             const GoldenOptions& options)
      : net_(net), run_(run), golden_(golden), options_(options) {
    for (const TensorDict* tensors : {&run.tensors, &golden}) {
      for (const auto& [key, x] : *tensors) {
        if (key.starts_with("output:")) rtol_ = std::max(rtol_, usual_rtol(x.dtype()));
      }
    }
    rtol_ = options.tolerance.rtol.value_or(rtol_);
  }

  /// Finds the first output that differs. If the inputs did already, the caller is at fault.
  std::optional<Difference> forward(bool is_whole) const {
    for (const auto& [side, call] : run_.events) {
      if (side == "input" || !has_twin(*call, is_whole)) continue;
      const size_t count = call->count(side, run_.tensors);
      if (const size_t expected = call->count(side, golden_);
          call->caller == nullptr && count != expected) {
        return Difference{"", "the number of its outputs",
                          join_text("it is ", count, ", but ", expected, " was expected")};
      }
      for (size_t i = 0; i < count; ++i) {
        if (const std::string details = mismatch(call->key(side, i)); !details.empty()) {
          return blame(*call, {call->path, call->describe(side, i), details});
        }
      }
    }
    return std::nullopt;
  }

  /// Finds the first tensor that is a constant on one side, and has a gradient on the other.
  std::optional<Difference> cut() const {
    const auto is_cut = [](const std::string& key, const TensorDict& one, const TensorDict& other) {
      const auto gradient = other.find(join_text(kGradient, key));
      return one.contains("constant:" + key) && gradient != other.end() &&
             largest_of(gradient->second) > 0;
    };
    for (const auto& [side, call] : run_.events) {
      for (size_t i = 0; i < paired(side, *call); ++i) {
        const bool is_ours = is_cut(call->key(side, i), run_.tensors, golden_);
        if (!is_ours && !is_cut(call->key(side, i), golden_, run_.tensors)) continue;
        return Difference{
            side == "output" ? call->path : caller_of(*call), call->describe(side, i),
            join_text("it is a constant in the ", is_ours ? "model" : "golden run", " alone")};
      }
    }
    return std::nullopt;
  }

  /// Finds the first gradient that differs, from the outputs back, and then a parameter's.
  std::optional<Difference> backward() const {
    for (const auto& [side, call] : std::views::reverse(run_.events)) {
      for (size_t i = 0; i < paired(side, *call); ++i) {
        const std::string details = mismatch(join_text(kGradient, call->key(side, i)));
        if (details.empty() || !mismatch(call->key(side, i)).empty()) continue;
        return Difference{side == "input" ? call->path : caller_of(*call),
                          "the gradient of " + call->describe(side, i), details};
      }
    }
    const std::string prefix = join_text(kGradient, kParameter);
    double largest = 0;
    for (const auto& [key, x] : golden_) {
      if (key.starts_with(prefix)) largest = std::max(largest, largest_of(x));
    }
    const Parameters parameters = net_.get_parameters();
    for (const Parameter& parameter : std::views::reverse(parameters)) {
      const std::string& path = parameter.name();
      const std::string details = mismatch(prefix + path, largest * kShareOfLargestGradient);
      if (details.empty() || is_skipped(path)) continue;
      return Difference{parent_of(path), "the gradient of " + named(path), details};
    }
    return std::nullopt;
  }

 private:
  std::string mismatch(const std::string& key, double least_scale = 0) const {
    if (!run_.tensors.contains(key) || !golden_.contains(key)) return "";
    const Tensor& actual = run_.tensors.at(key);
    const Tensor& expected = golden_.at(key);
    if (!is_floating(part_type(actual.dtype())) && !is_floating(part_type(expected.dtype()))) {
      return detail::describe_mismatch(actual, expected);
    }
    const double atol = rtol_ * std::max(largest_of(expected), least_scale);
    return detail::describe_mismatch(actual, expected,
                                     {rtol_, options_.tolerance.atol.value_or(atol)});
  }

  bool is_skipped(const std::string& path) const {
    return std::ranges::any_of(
        options_.skip, [&](const std::string& top) { return (path + ".").starts_with(top + "."); });
  }
  int64_t recorded_calls(const std::string& path) const {
    const auto found = golden_.find("calls:" + path);
    return found == golden_.end() ? 0 : item(found->second).as<int64_t>();
  }
  /// Calls are paired by their order, which means nothing if one side has more.
  bool has_twin(const Call& call, bool is_whole) const {
    const int64_t ours = run_.counts.at(call.path);
    const int64_t theirs = recorded_calls(call.path);
    return (is_whole ? ours == theirs : ours <= theirs) && !is_skipped(call.path);
  }
  /// Of two signatures that differ, only the first inputs are taken to mean the same.
  size_t paired_inputs(const Call& call) const {
    const size_t ours = call.count("input", run_.tensors);
    return ours == call.count("input", golden_) ? ours : std::min<size_t>(ours, 1);
  }
  size_t paired(std::string_view side, const Call& call) const {
    if (!has_twin(call, true)) return 0;
    return side == "input" ? paired_inputs(call) : call.count(side, run_.tensors);
  }
  /// A parent that does not report its calls is known by those that Python's made. A value that
  /// the parent only passed on may have come wrong, so that one is not held against it.
  std::string caller_of(const Call& call) const {
    const std::string known = call.caller != nullptr ? call.caller->path : "";
    for (std::string path = parent_of(call.path); path.size() > known.size();
         path = parent_of(path)) {
      const auto received = golden_.find(Call{path}.key("input", 0));
      const auto passed = golden_.find(call.key("input", 0));
      if (run_.counts.contains(path) || received == golden_.end() || passed == golden_.end())
        continue;
      if (!detail::describe_mismatch(received->second, passed->second).empty()) return path;
    }
    return known;
  }

  Difference blame(const Call& call, Difference found) const {
    if (call.caller == nullptr || !has_twin(call, false)) return found;
    for (size_t i = 0; i < paired_inputs(call); ++i) {
      if (const std::string details = mismatch(call.key("input", i)); !details.empty()) {
        return blame(*call.caller, {caller_of(call), call.describe("input", i), details});
      }
    }
    return found;
  }

  const nn::Cell& net_;
  const Run& run_;
  const TensorDict& golden_;
  const GoldenOptions& options_;
  double rtol_ = 0;
};

TensorDict read_golden_run(const std::string& path) {
  TensorDict golden = load_safetensors(path, cpu_device());
  if (!golden.contains("calls:") || !golden.contains("output::0:0")) {
    fail<ValueError>(kOp, "the file must come from Python's 'golden.record', but got '", path, "'");
  }
  for (auto& [key, x] : golden) {
    if (golden.contains("bfloat16:" + key)) x = cast(x, DType::BFloat16);
  }
  return golden;
}

std::optional<Difference> load_parameters(const nn::Cell& net, const TensorDict& golden) {
  TensorDict saved;
  for (const auto& [key, x] : golden) {
    if (key.starts_with(kParameter)) saved[key.substr(kParameter.size())] = x;
  }
  if (saved.empty()) return std::nullopt;
  const auto at = [](const std::string& path, const std::string& details) {
    return Difference{parent_of(path), "the parameter " + named(path), details};
  };
  for (const Parameter& own : net.get_parameters()) {
    if (!saved.contains(own.name())) return at(own.name(), "only the model has it");
    if (const Shape& shape = saved.at(own.name()).shape(); shape != own.shape()) {
      return at(own.name(),
                join_text("the shape is ", own.shape(), ", but ", shape, " was expected"));
    }
  }
  const TensorDict own = net.state_dict();
  for (const auto& [path, x] : saved) {
    if (!own.contains(path)) return at(path, "only the golden run has it");
  }
  net.load_state_dict(saved);
  return std::nullopt;
}

}  // namespace

std::string to_text(const Difference& difference) {
  return join_text("The first layer that differs is ", named(difference.layer), ",\n  as ",
                   difference.tensor, " shows:\n  ", difference.details);
}

std::optional<Difference> detail::compare(const nn::Cell& net, const std::string& path,
                                          const GoldenOptions& options) {
  const NoGrad apart_from_any_query;
  const TensorDict golden = read_golden_run(path);
  const auto is_seed = [](const auto& entry) {
    return entry.first.starts_with("gradient:output::");
  };
  const bool gradients = options.gradients && std::ranges::any_of(golden, is_seed);
  Run run(net);
  if (auto found = load_parameters(net, golden)) return found;
  try {
    run.run(golden, options, gradients);
  } catch (const Error&) {
    // A layer that refuses its input may only be the victim of an earlier one.
    if (auto found = Comparison(net, run, golden, options).forward(false)) return found;
    throw;
  }
  const Comparison comparison(net, run, golden, options);
  if (auto found = comparison.forward(true)) return found;
  const auto found = gradients ? comparison.backward() : std::nullopt;
  // A cut alone proves nothing: MindSpore also follows results such as `ones_like(x)`.
  return found ? comparison.cut().value_or(*found) : found;
}

}  // namespace sporeling::testing
