#pragma once

#include <list>

#include "sporeling/io/safetensors.h"
#include "sporeling/ops/grad.h"
#include "sporeling/ops/op.h"

namespace sporeling {
namespace nn {
class Cell;
}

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

namespace nn {

/// A model or a part of one. A subclass keeps the references that `add` returns, and defines
/// `operator()`. Cells can be moved, which leaves those references valid, but not copied.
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

 protected:
  template <std::derived_from<Cell> Child>
  Child& add(std::string name, Child child) {
    return static_cast<Child&>(adopt(std::move(name), std::make_unique<Child>(std::move(child))));
  }
  /// An undefined `parameter` holds a place, as for an absent bias, and is not listed.
  Parameter& add(std::string name, Parameter parameter);

 private:
  Cell& adopt(std::string name, std::unique_ptr<Cell> child);
  void require_new(const std::string& name) const;
  void collect(const std::string& prefix, Parameters& all) const;

  std::list<std::pair<std::string, Parameter>> parameters_;
  std::vector<std::pair<std::string, std::unique_ptr<Cell>>> children_;
  bool training_ = false;
};

/// Runs Cells, or plain functions, one after another. They are named "0", "1" and so on.
class SequentialCell : public Cell {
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

  Tensor operator()(Tensor x) const;

 private:
  std::vector<std::function<Tensor(const Tensor&)>> steps_;
};

}  // namespace nn
}  // namespace sporeling
