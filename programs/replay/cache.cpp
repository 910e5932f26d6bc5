#include "sporeling/programs/replay/cache.h"

#include "sporeling/programs/watch.h"

namespace sporeling::replay {
namespace {

constexpr size_t kMostEntries = 8;

}  // namespace

std::optional<Cache::Entry> Cache::find(const std::vector<int64_t>& signature) {
  // Freed after the lock is released.
  Entry other{signature};
  const std::scoped_lock lock(lock_);
  auto found = std::ranges::find(entries_, signature, &Entry::signature);
  const bool is_known = found != entries_.end();
  if (!is_known) {
    if (entries_.size() < kMostEntries) entries_.emplace_back();
    found = entries_.end() - 1;
    std::swap(*found, other);
  }
  std::rotate(entries_.begin(), found, found + 1);
  return is_known ? std::optional(entries_[0]) : std::nullopt;
}

void Cache::keep(Entry entry) {
  const std::scoped_lock lock(lock_);
  const auto found = std::ranges::find(entries_, entry.signature, &Entry::signature);
  if (found != entries_.end()) std::swap(*found, entry);
}

Cache::Result Cache::call(const Function& function, TensorSpan arguments, TensorSpan weights) {
  const detail::Mode& mode = detail::mode();
  if (is_watched() || mode.tape != nullptr || mode.autocast) return function(arguments);
  std::vector<int64_t> signature;
  for (const Tensor& x : arguments) {
    signature.push_back(~static_cast<int64_t>(x.dtype()));
    signature.insert(signature.end(), x.shape().begin(), x.shape().end());
  }
  const std::optional<Entry> entry = find(signature);
  if (!entry) return function(arguments);
  if (entry->replay) {
    Tensors given(arguments.begin(), arguments.end());
    for (const size_t position : entry->weights) given.push_back(weights[position]);
    if (std::optional<Tensors> outputs = entry->replay->run(given)) {
      patience_.hit();
      return {std::move(*outputs), entry->form};
    }
  }
  if (!patience_.allows_a_trace()) {
    patience_.miss(Miss::FailedCheck);
    return function(arguments);
  }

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
    if (Program* program = watch.finish(result.tensors)) {
      made = std::make_shared<Replay>(std::move(*program), views, before);
    }
  } catch (const ValueError&) {
    made = nullptr;
  }
  std::vector<size_t> used;
  for (size_t i = 0; made && i < weights.size(); ++i) {
    if (made->follow(weights[i])) used.push_back(i);
  }
  patience_.miss(!made           ? Miss::Untraceable
                 : entry->replay ? Miss::FailedCheck
                                 : Miss::NewArguments);
  keep({std::move(signature), std::move(made), std::move(used), result.form});
  return result;
}

}  // namespace sporeling::replay
