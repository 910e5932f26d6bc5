#include "sporeling/programs/ckpt.h"

#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utf8_range.h>

#include <cerrno>
#include <filesystem>

#include "sporeling/ops/copy.h"

namespace sporeling::ckpt {
namespace {

constexpr std::string_view kCrcTag = "crc_num";
constexpr size_t kCrcBytes = 10;
constexpr std::string_view kText = "str";
constexpr uint64_t kWindowBytes = 4096;
// Small enough to stay in the cache between its read and its CRC.
constexpr uint64_t kCrcPiece = 1 << 20;
// Protobuf's keys: a field's number times 8, plus 2 if it has a length or 0 if it is an integer.
constexpr uint64_t kRecord = 0x0A;
constexpr uint64_t kName = 0x0A;
constexpr uint64_t kTensor = 0x12;
constexpr uint64_t kDim = 0x08;
constexpr uint64_t kPackedDims = 0x0A;
constexpr uint64_t kType = 0x12;
constexpr uint64_t kContent = 0x1A;
// A field of our own in the first record, which MindSpore skips.
constexpr uint64_t kFollowers = 1000 << 3;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw ValueError(join_text(parts...));
}

/// Lets the other threads of the host language run while `work` takes on many bytes.
template <class Work>
void aside(uint64_t bytes, Work work) {
  if (bytes < kCrcPiece) return work();
  detail::host_hooks.run_unlocked([](void* given) { (*static_cast<Work*>(given))(); }, &work);
  detail::host_hooks.check_interrupt();
}

uint32_t crc_after(uint32_t crc, std::string_view bytes) {
  // For a null pointer, libdeflate starts again.
  if (bytes.empty()) return crc;
  aside(bytes.size(), [&] { crc = libdeflate_crc32(crc, bytes.data(), bytes.size()); });
  return crc;
}

std::string trailer_of(uint32_t crc) {
  std::string trailer = std::string(kCrcTag) + std::string(kCrcBytes, '\0');
  for (auto digit = trailer.rbegin(); crc != 0; crc >>= 8) *digit++ = static_cast<char>(crc);
  return trailer;
}

bool is_utf8(std::string_view text) { return utf8_range_IsValid(text.data(), text.size()); }

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

/// The beginning of a field that holds `start` and `more` further bytes.
std::string field(uint64_t key, const std::string& start, uint64_t more = 0) {
  return varint(key) + varint(start.size() + more) + start;
}

/// Text is stored as NumPy holds it: in UTF-32, and at least one character long.
std::u32string widened_text(const std::string& text) {
  if (text.empty()) return {U'\0'};
  return std::filesystem::path(std::u8string(text.begin(), text.end())).u32string();
}

std::string narrowed_text(const std::string& name, std::string_view bytes) {
  std::u32string wide(bytes.size() / 4, U'\0');
  std::memcpy(wide.data(), bytes.data(), 4 * wide.size());
  const auto is_none = [](char32_t c) { return c > 0x10FFFF || (c >= 0xD800 && c < 0xE000); };
  if (bytes.size() % 4 != 0 || std::ranges::any_of(wide, is_none)) {
    refuse("'", name, "' is no text in UTF-32");
  }
  wide.erase(wide.find_last_not_of(U'\0') + 1);
  const std::u8string text = std::filesystem::path(wide).u8string();
  return {text.begin(), text.end()};
}

std::string foreign_hint(std::string_view head) {
  const auto like = [](std::string_view kind) { return join_text(" (it looks like ", kind, ")"); };
  if (head.starts_with("PK")) return like("a zip archive, as PyTorch writes");
  if (head.starts_with('\x80')) return like("a pickle, which is never loaded");
  if (head.starts_with("version https")) return like("a Git LFS pointer in place of the download");
  return head.size() > 8 && head[8] == '{' ? like("safetensors") : "";
}

DType dtype_named(const std::string& name, const std::string& kind) {
  for (size_t i = 0; i < kRealDTypeCount; ++i) {
    if (to_text(static_cast<DType>(i)) == kind) return static_cast<DType>(i);
  }
  std::string shown = kind.substr(0, 80);
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  refuse("'", name, "' has the unsupported type '", shown, "'");
}

}  // namespace

void write(const Entries& entries, bool with_crc, const std::function<void(std::string_view)>& sink,
           uint64_t record_bytes) {
  uint32_t crc = 0;
  const auto emit = [&](std::string_view bytes) {
    if (!bytes.empty()) sink(bytes);
    if (with_crc) crc = crc_after(crc, bytes);
  };
  uint64_t followers = entries.size() - 1;
  const auto emit_entry = [&](const std::string& name, const Shape& shape, std::string_view kind,
                              std::string_view content) {
    std::string layout;
    for (const int64_t size : shape) layout += varint(kDim) + varint(size);
    layout += field(kType, std::string(kind));
    for (uint64_t start = 0; start == 0 || start < content.size(); start += record_bytes) {
      const std::string_view piece = content.substr(start, record_bytes);
      const std::string count = followers != 0 ? varint(kFollowers) + varint(followers) : "";
      followers = 0;
      const std::string tensor =
          field(kTensor, layout + field(kContent, "", piece.size()), piece.size());
      emit(field(kRecord, field(kName, name) + tensor, piece.size() + count.size()));
      emit(piece);
      emit(count);
    }
  };

  const NoGrad unrecorded;
  for (const auto& [name, value] : entries) {
    const auto* text = std::get_if<std::string>(&value);
    if (!is_utf8(name) || (text != nullptr && !is_utf8(*text))) {
      fail<ValueError>("save_checkpoint", "names and text must be in UTF-8, but got other bytes");
    }
    if (text != nullptr) {
      const std::u32string wide = widened_text(*text);
      emit_entry(name, {0}, kText, {reinterpret_cast<const char*>(wide.data()), 4 * wide.size()});
      continue;
    }
    const auto& x = std::get<Tensor>(value);
    if (is_complex(x.dtype())) {
      throw TypeError(
          join_text("A .ckpt file cannot hold '", name, "', which is ", x.dtype(), "."));
    }
    const Tensor packed = contiguous(to_device(detail::host_read(x, false), cpu_device()));
    // While `sink` runs, another thread may move the tensor to other memory.
    const auto memory = packed.impl()->storage;
    emit_entry(name, packed.shape(), to_text(packed.dtype()),
               {packed.data<char>(), static_cast<size_t>(packed.nbytes())});
  }
  if (with_crc) sink(trailer_of(crc));
}

Reader::Reader(int descriptor) : descriptor_(descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) refuse(std::strerror(errno));
  file_bytes_ = status.st_size;
  const std::string head = bytes({0, std::min<uint64_t>(file_bytes_, 16)});
  if (!head.empty() && head[0] != kRecord) refuse("no record begins at byte 0", foreign_hint(head));

  uint64_t promised = 0;
  for (Span rest = {0, file_bytes_}; rest.size() > 0;) {
    const auto [key, span] = take_field(rest);
    if (key != kRecord) refuse("no record begins before byte ", span.begin);
    Stored next = record(span);
    const uint64_t followers = std::min(next.followers, uint64_t{1} << 63);
    if (entries_.empty() || next.name != entries_.back().name) {
      entries_.push_back(std::move(next));
    } else if (Stored& last = entries_.back(); next.kind == last.kind && next.dims == last.dims) {
      last.spans.insert(last.spans.end(), next.spans.begin(), next.spans.end());
    } else {
      refuse("the records of '", next.name, "' differ in shape or type");
    }
    promised = std::max(promised, entries_.size() + followers);
    end_ = span.end;
    if (rest.size() == kCrcTag.size() + kCrcBytes && bytes(rest).starts_with(kCrcTag)) break;
  }
  if (entries_.size() < promised) {
    refuse("it is cut short: it has ", entries_.size(), " of its ", promised, " entries");
  }
}

Value Reader::read(size_t entry) const {
  const Stored& stored = entries_.at(entry);
  if (stored.kind != kText) return tensor(stored);
  std::string content;
  for (const Span& span : stored.spans) content += bytes(span);
  return narrowed_text(stored.name, content);
}

bool Reader::check_crc() const {
  if (end_ == file_bytes_) return false;
  uint32_t crc = 0;
  std::string piece;
  for (uint64_t start = 0; start < end_; start += kCrcPiece) {
    piece.resize(std::min(kCrcPiece, end_ - start));
    fetch({start, start + piece.size()}, piece.data());
    crc = crc_after(crc, piece);
  }
  if (bytes({end_, file_bytes_}) != trailer_of(crc)) refuse("its CRC does not match its content");
  return true;
}

void Reader::fetch(Span span, void* destination) const {
  aside(span.size(), [&] {
    for (auto* next = static_cast<char*>(destination); span.size() > 0;) {
      const ssize_t count = pread(descriptor_, next, span.size(), static_cast<off_t>(span.begin));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) refuse("reading fails at byte ", span.begin, ": ", std::strerror(errno));
      if (count == 0) refuse("it is cut short at byte ", span.begin);
      next += count;
      span.begin += count;
    }
  });
}

std::string Reader::bytes(Span span) const {
  if (span.begin >= window_begin_ && span.end <= window_begin_ + window_.size()) {
    return window_.substr(span.begin - window_begin_, span.size());
  }
  std::string content(span.size(), '\0');
  fetch(span, content.data());
  return content;
}

std::string Reader::text(Span span) const {
  std::string content = bytes(span);
  if (!is_utf8(content)) refuse("the text at byte ", span.begin, " is not in UTF-8");
  return content;
}

uint64_t Reader::take_varint(Span& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 70 && rest.size() > 0; shift += 7) {
    if (rest.begin < window_begin_ || rest.begin >= window_begin_ + window_.size()) {
      window_ = bytes({rest.begin, std::min(rest.begin + kWindowBytes, file_bytes_)});
      window_begin_ = rest.begin;
    }
    const auto byte = static_cast<uint8_t>(window_[rest.begin++ - window_begin_]);
    // What does not fit 64 bits sets the highest, so that it cannot pass for a small number.
    const uint64_t bits = byte & 0x7F;
    value |= (shift == 63 ? std::min<uint64_t>(bits, 1) : bits) << shift;
    if (byte < 0x80) return value;
  }
  refuse("it is cut short or damaged at byte ", rest.begin);
}

std::pair<uint64_t, Reader::Span> Reader::take_field(Span& rest) {
  const uint64_t position = rest.begin;
  const uint64_t key = take_varint(rest);
  if (key % 8 != 0 && key % 8 != 2) refuse("the field at byte ", position, " cannot be decoded");
  const uint64_t start = rest.begin;
  const uint64_t number = take_varint(rest);
  if (key % 8 == 0) return {key, {start, rest.begin}};
  if (number > rest.size()) {
    refuse("it is cut short: the field at byte ", position, " claims ", number, " bytes");
  }
  rest.begin += number;
  return {key, {rest.begin - number, rest.begin}};
}

Reader::Stored Reader::record(Span span) {
  Stored stored;
  std::optional<Span> name;
  std::optional<Span> tensor;
  for (Span rest = span; rest.size() > 0;) {
    auto [key, value] = take_field(rest);
    if (key == kName) name = value;
    if (key == kTensor) tensor = value;
    if (key == kFollowers) stored.followers = take_varint(value);
  }
  if (!name) refuse("the record at byte ", span.begin, " has no name");
  if (!tensor) stored.kind = "map tensor";
  for (Span rest = tensor.value_or(Span()); rest.size() > 0;) {
    auto [key, value] = take_field(rest);
    if (key == kType) stored.kind = text(value);
    if (key == kContent) stored.spans = {value};
    while ((key == kDim || key == kPackedDims) && value.size() > 0 &&
           stored.dims.size() <= kMaxRank) {
      stored.dims.push_back(take_varint(value));
    }
  }
  stored.name = text(*name);
  return stored;
}

Tensor Reader::tensor(const Stored& entry) const {
  const DType dtype = dtype_named(entry.name, entry.kind);
  uint64_t size = 0;
  for (const Span& span : entry.spans) size += span.size();
  Shape shape(entry.dims.begin(), entry.dims.end());
  // This is how 1.x marks a scalar.
  if (shape == Shape{0} && size > 0) shape.clear();
  // Exact as far as a file can reach, and it does not overflow.
  long double wanted = item_size(dtype);
  for (const int64_t length : shape) wanted *= length;
  if (shape.size() > kMaxRank || wanted != size ||
      std::ranges::any_of(shape, [](int64_t length) { return length < 0; })) {
    refuse("'", entry.name, "' is ", entry.kind, " ", shape, ", but has ", size, " bytes");
  }
  Tensor x = Tensor::empty(shape, dtype, cpu_device());
  std::byte* next = x.data();
  for (const Span& span : entry.spans) fetch(span, std::exchange(next, next + span.size()));
  if (dtype == DType::Bool) {
    // Kernels rely on a boolean being 0 or 1.
    for (uint8_t& byte : std::span(x.data<uint8_t>(), size)) byte = byte != 0 ? 1 : 0;
  }
  return x;
}

}  // namespace sporeling::ckpt
