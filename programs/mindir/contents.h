#pragma once

#include <filesystem>
#include <map>

#include "sporeling/programs/mindir/value.h"
#include "wire.upb.h"

// The bytes of a model's files, and the values that they hold.
namespace sporeling::mindir {

inline std::string_view text_of(upb_StringView view) { return {view.data, view.size}; }

/// The elements of a repeated field.
template <class Message, class Element>
std::span<Element> each(const Message* message, Element* (*field)(const Message*, size_t*)) {
  size_t count = 0;
  Element* first = field(message, &count);
  return {first, count};
}

/// Throws ValueError. The model's constructor adds which file it was.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw ValueError(join_text(parts..., "."));
}

class Contents {
 public:
  explicit Contents(const std::filesystem::path& path);

  const wire_Model* model() const { return model_; }
  /// False for the kinds that only guide MindSpore's compiler, such as closures and dicts.
  static bool is_value(const wire_Attribute* attribute);
  Value value(const wire_Attribute* attribute);
  Tensor tensor(const wire_Tensor* message);

 private:
  /// A whole file, mapped so that a foreign one costs no memory.
  struct Mapping {
    explicit Mapping(const std::filesystem::path& path);
    std::shared_ptr<const char> data;
    size_t size = 0;
    /// How many bytes tensors have copied. Past `size`, they would multiply the file.
    size_t taken = 0;
  };

  std::string_view external_bytes(const wire_External* place);

  std::filesystem::path folder_;
  Mapping file_;
  std::map<std::filesystem::path, Mapping> data_files_;
  /// Refuses to let a small file of empty messages take much memory.
  struct Allowance : upb_alloc {
    size_t left;
  } allowance_;
  std::unique_ptr<upb_Arena, void (*)(upb_Arena*)> arena_;
  const wire_Model* model_ = nullptr;
};

}  // namespace sporeling::mindir
