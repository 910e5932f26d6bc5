#include "sporeling/programs/replay/cache.h"

#include "sporeling/programs/watch.h"

namespace sporeling::replay {
namespace {

constexpr size_t kMostEntries = 8;
/// After so many misses in a row, the path is taken to depend on the values.
constexpr int kPatience = 4;

}  // namespace

Cache::Entry Cache::visit(const std::vector<int64_t>& signature,
                          const std::function<void(Entry&)>& change) {
  Entry dropped;
  const std::scoped_lock lock(lock_);
  auto found = std::ranges::find(entries_, signature, &Entry::signature);
  if (found == entries_.end()) {
    if (entries_.size() == kMostEntries) {
      dropped = std::move(entries_.back());
      entries_.pop_back();
    }
    found = entries_.insert(entries_.end(), {signature});
  }
  std::rotate(entries_.begin(), found, found + 1);
  change(entries_[0]);
  return entries_[0];
}

Cache::Result Cache::call(const Function& function, TensorSpan arguments, TensorSpan weights) {
  const detail::Mode& mode = detail::mode();
  if (is_watched() || mode.tape != nullptr || mode.autocast) return function(arguments);
  std::vector<int64_t> signature;
  for (const Tensor& x : arguments) {
    signature.push_back(~static_cast<int64_t>(x.dtype()));
    signature.insert(signature.end(), x.shape().begin(), x.shape().end());
  }
  const Entry entry = visit(signature, [](Entry& e) { e.misses += e.misses <= kPatience ? 1 : 0; });
  if (entry.misses > kPatience) return function(arguments);
  if (entry.replay) {
    Tensors given(arguments.begin(), arguments.end());
    for (const size_t position : entry.replay->used_weights()) given.push_back(weights[position]);
    if (std::optional<Tensors> outputs = entry.replay->run(given)) {
      visit(signature, [](Entry& e) { e.misses = 0; });
      return {std::move(*outputs), entry.form};
    }
  }
  if (entry.misses == 1) return function(arguments);

  Tensors views;
  for (const Tensor& x : arguments) views.push_back(own_view(x));
  const RandomStream before = default_generator().state();
  Watch watch(nullptr, true);
  Result result = [&] {
    const detail::Interpreting scope(watch);
    return function(views);
  }();
  std::shared_ptr<Replay> made;
  try {
    if (const Program* program = watch.finish(result.tensors)) {
      made = std::make_shared<Replay>(*program, views, weights, before);
    }
  } catch (const ValueError&) {
    made = nullptr;
  }
  visit(signature, [&](Entry& e) {
    e.replay.swap(made);
    e.form = result.form;
  });
  return result;
}

}  // namespace sporeling::replay
