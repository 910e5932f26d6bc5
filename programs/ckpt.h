#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "sporeling/core/tensor.h"

// MindSpore's .ckpt format, for Python and C++ alike. docs/training.md states it.
//
// Elements pass straight between the file and a tensor's memory. Protobuf's libraries would copy
// them several times on the way, and cannot hold 2 GiB in a message.
namespace sporeling::ckpt {

/// A tensor, or text in UTF-8.
using Value = std::variant<Tensor, std::string>;
using Entries = std::vector<std::pair<std::string, Value>>;

/// Hands the file's bytes to `sink`, piece by piece. A value above `record_bytes` is cut into
/// several records. Throws TypeError for a complex tensor.
void write(const Entries& entries, bool with_crc, const std::function<void(std::string_view)>& sink,
           uint64_t record_bytes = uint64_t{1} << 29);

/// It allocates only for bytes that the file really has. Every fault is a ValueError whose message
/// is a clause about the file, such as "it is cut short", for the caller to complete.
class Reader {
 public:
  /// Lists the entries of an open file, which must outlive the reader.
  explicit Reader(int descriptor);

  size_t size() const { return entries_.size(); }
  const std::string& name(size_t entry) const { return entries_.at(entry).name; }
  /// A tensor is on the CPU.
  Value read(size_t entry) const;
  /// Throws if the file's CRC is wrong, and returns false if it has none.
  bool check_crc() const;

 private:
  struct Span {
    uint64_t begin = 0;
    uint64_t end = 0;
    uint64_t size() const { return end - begin; }
  };
  /// Where the bytes of an entry lie, or of one record of it.
  struct Stored {
    std::string name;
    std::string kind;
    std::vector<uint64_t> dims;
    std::vector<Span> spans;
    /// How many entries it says come after it.
    uint64_t followers = 0;
  };

  void fetch(Span span, void* destination) const;
  std::string bytes(Span span) const;
  std::string text(Span span) const;
  /// These two take their bytes from the front of `rest`. A field is its key and its value.
  uint64_t take_varint(Span& rest);
  std::pair<uint64_t, Span> take_field(Span& rest);
  Stored record(Span span);
  Tensor tensor(const Stored& entry) const;

  int descriptor_;
  uint64_t file_bytes_ = 0;
  /// Where the last entry ends. Only a CRC may come after it.
  uint64_t end_ = 0;
  std::vector<Stored> entries_;
  /// The bytes around the last field, and where they begin.
  std::string window_;
  uint64_t window_begin_ = 0;
};

}  // namespace sporeling::ckpt
