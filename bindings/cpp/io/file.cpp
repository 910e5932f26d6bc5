#include "sporeling/io/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <filesystem>
#include <random>

#include "sporeling/ops/copy.h"

// Drafts are named and locked as in the Python package's `_atomic.py`, so each clears the other's.
namespace sporeling::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraft = ".sporeling-draft.";
// A shared file system may not show another host's locks, so its drafts must also have lain idle.
constexpr std::time_t kIdleSeconds = 600;
constexpr int kMostLinks = 40;

/// Where a write to `path` would go. That file need not exist.
fs::path link_target(fs::path path) {
  for (int i = 0; i < kMostLinks; ++i) {
    std::error_code no_link;
    const fs::path next = fs::read_symlink(path, no_link);
    if (no_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

std::string own_draft_prefix() {
  utsname host{};
  uname(&host);
  return join_text(kDraft, std::string_view(host.nodename), ".");
}

/// A draft that nobody has locked was left by a kill.
void remove_dead_drafts(const fs::path& folder, const std::string& own_prefix) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(kDraft)) continue;
    const int draft = open(entry->path().c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (draft < 0) continue;
    struct stat status{};
    if (flock(draft, LOCK_SH | LOCK_NB) == 0 && fstat(draft, &status) == 0 &&
        (name.starts_with(own_prefix) || std::time(nullptr) - status.st_mtime > kIdleSeconds)) {
      unlink(entry->path().c_str());
    }
    close(draft);
  }
}

/// Gives a draft the owners and permissions of the file that it replaces.
bool take_access(int draft, const struct stat& old) {
  const bool same_group = fchown(draft, -1, old.st_gid) == 0;
  std::ignore = fchown(draft, old.st_uid, -1);
  // Another group gets no more than everyone had.
  const mode_t denied = same_group ? 0 : S_IRWXG & ~(old.st_mode << 3);
  return fchmod(draft, old.st_mode & 0777 & ~denied) == 0;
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
    : op_(op), path_(link_target(std::move(path))), file_(nullptr, std::fclose) {
  struct stat old{};
  const bool replaces = lstat(path_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    fail<Error>(op_, "'", path_, "' cannot be written: it is not a regular file");
  }
  const fs::path folder = fs::path(".") / fs::path(path_).parent_path();
  const std::string prefix = own_draft_prefix();
  remove_dead_drafts(folder, prefix);
  std::random_device random;
  // Another writer may remove a draft just before it is locked.
  while (access(draft_.c_str(), F_OK) != 0) {
    draft_ = folder / join_text(prefix, random(), "-", random(), ".tmp");
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    const int draft = open(draft_.c_str(), flags, replaces ? 0600 : 0666);
    require(draft >= 0);
    file_.reset(fdopen(draft, "wb"));
    require(file_ != nullptr);
    // Where the file system has no locks, no draft is taken for dead either.
    flock(draft, LOCK_EX);
  }
  require(!replaces || take_access(fileno(file_.get()), old));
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
