// Gradient queries, custom rules, hooks and pauses.

#include "bind.h"
#include "sporeling/autograd/query.h"
#include "sporeling/ops/lookup.h"
#include "sporeling/programs/watch.h"

namespace sporeling::python {
namespace {

using autograd::Query;

/// For each `pause` of this thread that has yet to be resumed, the tape that it hid.
thread_local std::vector<autograd::Tape*> paused_tapes;  // NOLINT(*-avoid-non-const-global-*)

// A query is a capsule, since as a pybind11 class it makes a small gradient a tenth slower.
constexpr const char* kQuery = "sporeling.Query";

Query& query_of(PyObject* capsule) {
  auto* query = static_cast<Query*>(PyCapsule_GetPointer(capsule, kQuery));
  if (query == nullptr) throw PendingError();
  return *query;
}

Object begin_query(TensorSpan weights) {
  auto query = std::make_unique<Query>();
  for (const Tensor& weight : weights) query->add_weight(weight);
  Object capsule(
      PyCapsule_New(query.get(), kQuery, [](PyObject* self) { delete &query_of(self); }));
  std::ignore = query.release();
  return capsule;
}

void stop_query(PyObject* handle) {
  Query& query = query_of(handle);
  query.stop();
  // A generator may leave a pause open past the end of the tape that it hid.
  if (detail::mode().tape == nullptr) std::ranges::replace(paused_tapes, &query.tape(), nullptr);
}

/// A gradient that only lookups gave is `from_rows(indices, values, height, what hooks made of
/// it)`.
Object gradients(PyObject* query, PyObject* sens, const Dims& targets, bool keep_tape,
                 PyObject* from_rows) {
  const std::vector<size_t> positions(targets.begin(), targets.end());
  const Tensors seeds = load_optional_tensors(sens, {"grad", "sens"});
  std::map<size_t, autograd::RowParts> sparse;
  Object results = to_python(query_of(query).gradients(seeds, positions, keep_tape, &sparse));
  for (const auto& [place, parts] : sparse) {
    const Rows rows = merge_rows(parts, true);
    Object gradient =
        call(from_rows, {to_python(rows.indices).get(), to_python(rows.values).get(),
                         to_python(rows.height).get(), items_of(results.get())[place]});
    PyTuple_SetItem(results.get(), static_cast<Py_ssize_t>(place), gradient.release());
  }
  return results;
}

/// With `kZeros`, an output that no gradient reached has zeros for one, and otherwise None.
template <bool kZeros>
Tensors attach_rule(const std::string& name, TensorSpan inputs, TensorSpan outputs,
                    PyObject* function, bool save_outputs) {
  const std::string_view kept = detail::interned(name);
  const auto rule = [kept, save_outputs, callback = Object::borrow(function)](Backward& b) {
    Tensors results;
    Tensors arriving;
    SmallVector<bool, 8> needs;
    for (size_t i = 0; i < b.input_count(); ++i) needs.push_back(b.needs(i));
    for (size_t i = 0; i < b.output_count(); ++i) {
      arriving.push_back(kZeros || b.is_reached(i) ? b.grad(i) : Tensor());
      if (save_outputs) results.push_back(b.output(i));
    }
    const Object leaving =
        call(callback.get(), {to_python(b.inputs()).get(), to_python(results).get(),
                              to_python(arriving).get(), to_python(needs).get()});
    return load_optional_tensors(leaving.get(), {kept, "the gradients returned"});
  };
  const autograd::Values saved = save_outputs ? op::kEveryValue : op::inputs_from(0);
  return autograd::attach_rule(kept, inputs, outputs, rule, op::always(saved));
}

/// Gives a tensor object new memory, as the same weight to this thread's queries.
void replace_value(PyObject* target, const Tensor& value) {
  const Tensor old = load<Tensor>(target, {"replace_value", "target"});
  for (autograd::Tape* tape : paused_tapes) {
    if (tape != nullptr) tape->pass_on(old, value);
  }
  if (detail::mode().tape != nullptr) detail::mode().tape->pass_on(old, value);
  // Whoever remembers the old memory learns that it is out of date.
  note_replacement(old);
  ++old.storage().version;
  handle_of(target) = value;
}

void add_hook(const Tensor& x, PyObject* function) {
  if (detail::mode().tape == nullptr) return;
  detail::mode().tape->add_hook(x, [callback = Object::borrow(function)](const Tensor& gradient) {
    const Object result = call(callback.get(), {to_python(gradient).get()});
    return result.get() == Py_None ? gradient : load<Tensor>(result.get(), {"hook", "the result"});
  });
}

}  // namespace

void bind_autograd(PyObject* module) {
  def<begin_query>(module, "begin_query", "weights");
  def<[](PyObject* query, const Tensor& x) { return query_of(query).add_argument(x); }>(
      module, "add_argument", "query, x");
  def<[](PyObject* query, TensorSpan outputs) { query_of(query).finish(outputs); }>(
      module, "finish_query", "query, outputs");
  def<stop_query>(module, "stop_query", "query");
  def<gradients>(module, "gradients", "query, seeds, targets, keep_tape, from_rows");
  def<[](PyObject* query, PyObject* function) {
    query_of(query).on_gradient = [listener = Object::borrow(function)](size_t place,
                                                                        const Tensor& gradient) {
      const NoGrad unrecorded;
      call(listener.get(), {to_python(place).get(), to_python(gradient).get()});
    };
  }>(module, "on_gradient", "query, listener");
  def<lookup>(module, "lookup", "table, indices, wrap, ?listed");
  def<[](const Tensor& indices, const Tensor& values, int64_t height) {
    const Rows rows = merge_rows(std::array{Rows{indices, values, height}}, false);
    return Tensors{rows.indices, rows.values};
  }>(module, "merge_rows", "indices, values, height");
  def<[](PyObject* query) { return query_of(query).used_targets(); }>(module, "used_targets",
                                                                      "query");
  def<attach_rule<true>>(module, "attach_rule", "name, inputs, outputs, rule, save_outputs");
  def<attach_rule<false>>(module, "attach_partial_rule",
                          "name, inputs, outputs, rule, save_outputs");
  def<replace_value>(module, "replace_value", "target, value");
  def<[] { return detail::mode().tape != nullptr ? detail::mode().tape->open_queries : 0; }>(
      module, "open_queries", "");
  def<add_hook>(module, "add_hook", "x, hook");

  def<autograd::is_tracked>(module, "is_tracked", "x");
  def<Backward::is_recorded>(module, "is_recording", "");
  def<[] { return !paused_tapes.empty(); }>(module, "is_paused", "");
  def<[] { paused_tapes.push_back(std::exchange(detail::mode().tape, nullptr)); }>(module, "pause",
                                                                                   "");
  def<[](PyObject* /*kind*/, PyObject* /*error*/, PyObject* /*traceback*/) {
    if (paused_tapes.empty()) return;
    if (detail::mode().tape == nullptr) detail::mode().tape = paused_tapes.back();
    paused_tapes.pop_back();
  }>(module, "resume", "kind, error, traceback");
}

}  // namespace sporeling::python
