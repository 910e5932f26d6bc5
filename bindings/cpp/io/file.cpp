#include "sporeling/io/file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "sporeling/ops/copy.h"

namespace sporeling::detail {
namespace {

std::string draft_name(const std::string& path) {
  static constinit std::atomic<int> count = 0;
  return join_text(path, ".", getpid(), "-", ++count, ".tmp");
}

}  // namespace

FileReader::FileReader(std::string_view op, std::string path)
    : op_(op), path_(std::move(path)), file_(std::fopen(path_.c_str(), "rbe"), std::fclose) {
  struct stat status{};
  if (!file_ || fstat(fileno(file_.get()), &status) != 0) refuse(std::strerror(errno));
  if (!S_ISREG(status.st_mode)) refuse("it is not a regular file");
  remaining_ = status.st_size;
}

std::string FileReader::text(uint64_t bytes) {
  require(bytes);
  std::string result(bytes, '\0');
  read(result.data(), bytes);
  return result;
}

uint64_t FileReader::integer(size_t bytes) {
  uint64_t value = 0;
  read(&value, bytes);
  return value;
}

Tensor FileReader::tensor(const Shape& shape, DType dtype) {
  require(element_count(op_, shape) * item_size(dtype));
  const Tensor x = Tensor::empty(shape, dtype, cpu_device());
  read(x.data(), x.nbytes());
  if (dtype == DType::Bool) {
    // Kernels rely on a boolean being 0 or 1.
    for (uint8_t& byte : std::span(x.data<uint8_t>(), x.numel())) byte = byte != 0 ? 1 : 0;
  }
  return x;
}

void FileReader::refuse(std::string_view reason) const {
  fail<ValueError>(op_, "'", path_, "' cannot be read: ", reason);
}

void FileReader::require(uint64_t bytes) const {
  if (bytes > remaining_) {
    refuse(join_text("it should have ", bytes, " more bytes, but has ", remaining_));
  }
}

void FileReader::read(void* destination, uint64_t bytes) {
  require(bytes);
  if (std::fread(destination, 1, bytes, file_.get()) != bytes) refuse("it ended early");
  remaining_ -= bytes;
}

FileWriter::FileWriter(std::string_view op, std::string path)
    : op_(op),
      path_(std::move(path)),
      draft_(draft_name(path_)),
      file_(std::fopen(draft_.c_str(), "wbxe"), std::fclose) {
  require(file_ != nullptr);
}

FileWriter::~FileWriter() { std::remove(draft_.c_str()); }

void FileWriter::text(std::string_view text) {
  require(std::fwrite(text.data(), 1, text.size(), file_.get()) == text.size());
}

void FileWriter::integer(uint64_t value, size_t bytes) {
  text({reinterpret_cast<const char*>(&value), bytes});
}

void FileWriter::tensor(const Tensor& x) {
  const NoGrad unrecorded;
  const Tensor packed = contiguous(to_device(x, cpu_device()));
  text({packed.data<char>(), static_cast<size_t>(packed.nbytes())});
}

void FileWriter::commit() {
  require(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0 &&
          std::rename(draft_.c_str(), path_.c_str()) == 0);
}

void FileWriter::require(bool succeeded) const {
  if (!succeeded) fail<Error>(op_, "'", path_, "' cannot be written: ", std::strerror(errno));
}

}  // namespace sporeling::detail
