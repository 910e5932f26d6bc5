#pragma once

#include "sporeling/programs/mindir/model.h"

// MindSpore's operators in terms of our ops: those that `export` writes, and those of most models.
namespace sporeling::mindir {

struct Arguments {
  /// Throws ValueError if there are too few.
  const Value& operator[](size_t position) const;
  Tensor tensor(size_t position) const { return (*this)[position].tensor(); }
  /// A setting. Newer files give it as an input after the others, and older ones as an attribute.
  Value get(size_t position, std::string_view name, const Value& absent = {}) const;
  template <class... Absent>
  Value attribute(std::string_view name, Absent... absent) const {
    return get(SIZE_MAX, name, absent...);
  }

  std::span<const Value> inputs;
  const Attributes& attributes;
};

/// Thrown, before any write, for settings that are left to the `Provider`.
struct RareForm : ValueError {
  explicit RareForm(std::string_view form) : ValueError(join_text(form, " needs Python.")) {}
};

using Native = std::function<Value(const Arguments&)>;

class Operators {
 public:
  /// `names` has a space between each two.
  void add(std::string_view names, const Native& run);

  std::map<std::string, Native, std::less<>> by_name;
};

/// Null if there is none.
const Native* find_operator(std::string_view name);

// Each file of operators has one of these.
void add_values(Operators& operators);
void add_arrays(Operators& operators);
void add_layers(Operators& operators);

}  // namespace sporeling::mindir
