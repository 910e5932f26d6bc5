#pragma once

#include <cstdio>

#include "sporeling/core/tensor.h"

// What the file formats share. All are little-endian, as are the hosts that Sporeling runs on.
namespace sporeling::detail {

static_assert(std::endian::native == std::endian::little);

using FileHandle = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// Reads a file from front to back. It allocates only for bytes that the file really has, and every
/// fault is a ValueError.
class FileReader {
 public:
  FileReader(std::string_view op, std::string path);

  int descriptor() const { return fileno(file_.get()); }
  uint64_t remaining() const { return remaining_; }
  std::string text(uint64_t bytes);
  uint64_t integer(size_t bytes);
  /// Row-major, on the CPU.
  Tensor tensor(const Shape& shape, DType dtype);

  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  void require(uint64_t bytes) const;
  void read(void* destination, uint64_t bytes);

  std::string_view op_;
  std::string path_;
  FileHandle file_;
  uint64_t remaining_ = 0;
};

/// Writes beside `path`, and replaces it on `commit`. So `path` never holds half a file. A symbolic
/// link is followed, and a file that is replaced passes on its permissions.
class FileWriter {
 public:
  FileWriter(std::string_view op, std::string path);
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  void text(std::string_view text);
  void integer(uint64_t value, size_t bytes);
  void tensor(const Tensor& x);
  void commit();

 private:
  void require(bool succeeded) const;

  std::string_view op_;
  std::string path_;
  std::string draft_;
  FileHandle file_;
};

}  // namespace sporeling::detail
