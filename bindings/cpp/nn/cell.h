#pragma once

#include <list>

#include "sporeling/io/safetensors.h"
#include "sporeling/nn/hooks.h"
#include "sporeling/ops/grad.h"
#include "sporeling/ops/op.h"

namespace sporeling {

/// A tensor that a model owns. Copies are handles to the same parameter. Assigning another
/// Parameter rebinds the handle, and assigning a plain Tensor writes its values.
class Parameter : public Tensor {
 public:
  Parameter() = default;
  /// Copies `value`.
  explicit Parameter(const Tensor& value, std::string name = "", bool requires_grad = true);

  Parameter& operator=(const Tensor& value) {
    set_data(value);
    return *this;
  }
  /// `value` has this shape, and is converted to this dtype and device.
  void set_data(const Tensor& value) const;

  /// For a member of a Cell, the name it was added under. For one that a Cell has listed, the path.
  const std::string& name() const { return name_; }
  bool requires_grad() const { return *requires_grad_; }
  void set_requires_grad(bool value) const { *requires_grad_ = value; }

 private:
  friend class nn::Cell;

  std::string name_;
  std::shared_ptr<bool> requires_grad_ = std::make_shared<bool>(false);
};

using Parameters = std::vector<Parameter>;

namespace detail {
/// Writes `values` over the `targets` of their names, or throws ValueError and writes none.
void write_by_name(const TensorDict& targets, const TensorDict& values, bool strict);
/// The innermost Cell that this thread is calling through `CellOf`, or null.
const nn::Cell*& running_cell();
}  // namespace detail

namespace nn {

/// A model or a part of one. A subclass keeps the references that `add` returns. Cells can be
/// moved, which leaves those references valid, but not copied. `CellOf` makes one callable.
class Cell {
 public:
  Cell() = default;
  Cell(const Cell&) = delete;
  Cell(Cell&&) = default;
  virtual ~Cell() = default;

  /// This Cell's own and then its children's, named by their paths. A shared one is listed once.
  Parameters get_parameters() const;
  Parameters trainable_params() const;

  /// Handles to the parameters, and not copies: they change as the model trains.
  TensorDict state_dict() const;
  /// Writes the values, or throws ValueError and writes none. Unless `strict`, names that only one
  /// side has are passed over.
  void load_state_dict(const TensorDict& values, bool strict = true) const;

  /// False for a new Cell.
  bool training() const { return training_; }
  void set_train(bool mode = true);

  /// This Cell, whose name is empty, and then all below it with their paths from here.
  std::vector<std::pair<std::string, const Cell*>> cells_and_names() const;
  /// From the outermost Cell that holds this one.
  const std::string& path() const { return path_; }

  /// Whether it derives from `CellOf`. Otherwise nothing sees its calls, and it takes no hook.
  virtual bool reports_calls() const { return false; }
  HookHandle register_forward_pre_hook(ForwardPreHook hook) const;
  HookHandle register_forward_hook(ForwardHook hook) const;

 protected:
  /// `self.construct(args...)` between the hooks.
  template <class Self, class... Args>
  static auto call(Self& self, Args&&... args) {
    const Cell& cell = self;
    const detail::Scoped<const Cell*> running(detail::running_cell(), &cell);
    if (!cell.has_hooks()) return self.construct(std::forward<Args>(args)...);
    std::vector<Tensor*> places;
    // An argument that `construct` takes by a mutable reference cannot be a copy.
    if constexpr (requires { self.construct(std::declval<detail::Hooked<Args>>()...); }) {
      std::tuple<detail::Hooked<Args>...> held(std::forward<Args>(args)...);
      std::apply([&](auto&... each) { (detail::find_tensors(each, places), ...); }, held);
      return cell.call_between_hooks(places, [&] {
        return std::apply(
            [&](auto&&... each) { return self.construct(std::forward<decltype(each)>(each)...); },
            std::move(held));
      });
    } else {
      return cell.call_between_hooks(places,
                                     [&] { return self.construct(std::forward<Args>(args)...); });
    }
  }

  template <std::derived_from<Cell> Child>
  Child& add(std::string name, Child child) {
    return static_cast<Child&>(adopt(std::move(name), std::make_unique<Child>(std::move(child))));
  }
  /// An undefined `parameter` holds a place, as for an absent bias, and is not listed.
  Parameter& add(std::string name, Parameter parameter);

 private:
  template <class Construct>
  auto call_between_hooks(const std::vector<Tensor*>& arguments, const Construct& construct) const {
    const Tensors inputs = run_pre_hooks(arguments);
    std::vector<Tensor*> places;
    if constexpr (std::is_void_v<decltype(construct())>) {
      construct();
      run_hooks(inputs, places);
    } else {
      auto result = construct();
      detail::find_tensors(result, places);
      run_hooks(inputs, places);
      return result;
    }
  }
  bool has_hooks() const { return hooks_ && !(hooks_->before.empty() && hooks_->after.empty()); }
  detail::Hooks& hooks() const;
  Tensors run_pre_hooks(const std::vector<Tensor*>& places) const;
  void run_hooks(TensorSpan inputs, const std::vector<Tensor*>& places) const;

  void prepend_to_paths(const std::string& name);
  Cell& adopt(std::string name, std::unique_ptr<Cell> child);
  void require_new(const std::string& name) const;
  void collect(const std::string& prefix, Parameters& all) const;

  std::list<std::pair<std::string, Parameter>> parameters_;
  std::vector<std::pair<std::string, std::unique_ptr<Cell>>> children_;
  std::string path_;
  mutable std::shared_ptr<detail::Hooks> hooks_;
  bool training_ = false;
};

/// The base of a Cell `Derived` that defines `construct`. Calling the Cell calls that, in sight of
/// hooks, golden runs and the anomaly mode.
template <class Derived, std::derived_from<Cell> Base = Cell>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): the base's are inherited.
class CellOf : public Base {
 public:
  using Base::Base;

  template <class... Args, class Self = Derived>
    requires requires(const Self& self, Args&&... args) {
      self.construct(std::forward<Args>(args)...);
    }
  auto operator()(Args&&... args) const {
    return Cell::call(static_cast<const Self&>(*this), std::forward<Args>(args)...);
  }
  template <class... Args, class Self = Derived>
    requires requires(Self& self, Args&&... args) { self.construct(std::forward<Args>(args)...); }
  auto operator()(Args&&... args) {
    return Cell::call(static_cast<Self&>(*this), std::forward<Args>(args)...);
  }

  bool reports_calls() const override { return true; }
};

/// Holds Cells of one type, which are named "0", "1" and so on.
template <std::derived_from<Cell> Child>
class CellList : public Cell {
 public:
  CellList() = default;
  /// `count` Cells, each made from `arguments`.
  template <class... Arguments>
  explicit CellList(int64_t count, const Arguments&... arguments) {
    for (int64_t i = 0; i < count; ++i) append(Child(arguments...));
  }

  Child& append(Child child) { return cells_.emplace_back(add(to_text(size()), std::move(child))); }
  size_t size() const { return cells_.size(); }
  Child& operator[](size_t position) const {
    if (position < size()) return cells_[position];
    fail<IndexError>("CellList", "the position must be below ", size(), ", but got ", position);
  }
  auto begin() const { return cells_.begin(); }
  auto end() const { return cells_.end(); }

 private:
  std::vector<std::reference_wrapper<Child>> cells_;
};

/// Runs Cells, or plain functions, one after another. They are named "0", "1" and so on.
class SequentialCell : public CellOf<SequentialCell> {
 public:
  template <class... Steps>
  explicit SequentialCell(Steps... steps) {
    (append(std::move(steps)), ...);
  }

  template <class Step>
  void append(Step step) {
    if constexpr (std::derived_from<Step, Cell>) {
      steps_.emplace_back(std::ref(add(to_text(steps_.size()), std::move(step))));
    } else {
      steps_.emplace_back(std::move(step));
    }
  }
  size_t size() const { return steps_.size(); }

  Tensor construct(Tensor x) const;

 private:
  std::vector<std::function<Tensor(const Tensor&)>> steps_;
};

}  // namespace nn
}  // namespace sporeling
