#include "sporeling/programs/mindir/contents.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sporeling/ops/booleans.h"
#include "sporeling/ops/copy.h"

namespace sporeling::mindir {
namespace {

/// An attribute's `type`. Those from 1 to 16 are a tensor's `data_type` too.
enum Type : uint8_t {
  kFloat32 = 1,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUInt64 = 13,
  kBFloat16 = 16,
  kOldTensor = 17,
  kTensor = 19,
  kTuple = 20,
  kList = 21,
  kMemoryMonad = 23,
  kIoMonad = 24,
  kNone = 25,
};

DType dtype_of(int32_t data_type) {
  using enum DType;
  static constexpr std::array kTypes = {Float32, UInt8,     Int8,       UInt16,   Int16,   Int32,
                                        Int64,   Bool,      Bool,       Float16,  Float64, UInt32,
                                        UInt64,  Complex64, Complex128, BFloat16, Float64};
  if (data_type < 1 || data_type > std::ssize(kTypes) || data_type == kString) {
    refuse("a tensor must hold numbers, but got the data type ", data_type);
  }
  return kTypes[data_type - 1];
}

/// The scalar at `position` of an attribute's repeated field or, if that is empty, its only one.
Value scalar_of(const wire_Attribute* a, size_t position) {
  const auto pick = [&](auto* field, auto only) {
    const auto all = each(a, field);
    if (position >= std::max<size_t>(all.size(), 1)) refuse("a tuple lacks some of its values");
    return all.empty() ? only : all[position];
  };
  switch (const int32_t type = wire_Attribute_type(a)) {
    case kString:
      return std::string(text_of(pick(wire_Attribute_strings, wire_Attribute_s(a))));
    case kFloat32:
    case kFloat16:
    case kBFloat16:
      return Scalar(pick(wire_Attribute_floats, wire_Attribute_f(a)));
    case kFloat64:
      return Scalar(pick(wire_Attribute_doubles, wire_Attribute_d(a)));
    default:
      if (type < 1 || type > kUInt64) refuse("a value has the unknown type ", type);
      const int64_t number = pick(wire_Attribute_ints, wire_Attribute_i(a));
      if (type == kUInt64) return Scalar(static_cast<uint64_t>(number));
      return type == kBool ? Scalar(number != 0) : Scalar(number);
  }
}

/// A sequence that an old file describes as in "Tuple[value1,Tuple[value2,],]".
Value described_sequence(const wire_Attribute* a, std::string_view description) {
  std::vector<std::pair<std::vector<Value>, bool>> open(1);
  size_t position = 0;
  for (size_t end = 0; (end = description.find_first_of("[],")) != std::string_view::npos;) {
    const std::string_view word = description.substr(0, end);
    if (description[end] == '[') {
      open.emplace_back().second = word.ends_with("List");
    } else if (!word.empty()) {
      open.back().first.push_back(scalar_of(a, position++));
    }
    if (description[end] == ']' && open.size() > 1) {
      Sequence closed(std::move(open.back().first), open.back().second);
      open.pop_back();
      open.back().first.emplace_back(std::move(closed));
    }
    description.remove_prefix(end + 1);
  }
  if (open.size() != 1 || open[0].first.size() != 1) refuse("a tuple's brackets do not match");
  return open[0].first[0];
}

}  // namespace

Contents::Mapping::Mapping(const std::filesystem::path& path) {
  // Without blocking, since a pipe may stand there.
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) refuse("'", path.string(), "' cannot be opened: ", std::strerror(errno));
  struct stat facts{};
  const bool has_bytes = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size > 0;
  size = facts.st_size;
  void* start = has_bytes ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (!has_bytes) refuse("'", path.string(), "' is empty, or is not a regular file");
  if (start == MAP_FAILED) throw MemoryError(join_text("'", path.string(), "' cannot be mapped."));
  data = {static_cast<const char*>(start),
          [start, bytes = size](const char*) { munmap(start, bytes); }};
}

Contents::Contents(const std::filesystem::path& path)
    : folder_(std::filesystem::absolute(path).parent_path()),
      file_(path),
      allowance_{{[](upb_alloc* self, void* block, size_t old, size_t wanted, size_t* got) {
                   size_t& left = static_cast<Allowance*>(self)->left;
                   if (wanted > left) return static_cast<void*>(nullptr);
                   left -= wanted;
                   return upb_alloc_global.func(&upb_alloc_global, block, old, wanted, got);
                 }},
                 (size_t{1} << 24) + (16 * file_.size)},
      arena_(upb_Arena_Init(nullptr, 0, &allowance_), upb_Arena_Free) {
  const std::string_view bytes(file_.data.get(), file_.size);
  if (bytes.starts_with("\xd8\x5e\x3a\x7f")) refuse("it is encrypted, which is not supported");
  if (arena_ && bytes.size() < INT32_MAX) {
    model_ = wire_Model_parse_ex(bytes.data(), bytes.size(), nullptr, kUpb_DecodeOption_AliasString,
                                 arena_.get());
  }
  if (model_ == nullptr || !wire_Model_has_graph(model_) || !wire_Model_has_producer_name(model_)) {
    refuse("it is damaged, or is not a MindIR file");
  }
  if (wire_Model_has_little_endian(model_) && !wire_Model_little_endian(model_)) {
    refuse("its numbers must be little-endian");
  }
  if (const int64_t version = wire_Model_mind_ir_version(model_); version > 3) {
    refuse("the version of MindIR must be at most 3, but got ", version);
  }
}

bool Contents::is_value(const wire_Attribute* attribute) {
  const int32_t type = wire_Attribute_type(attribute);
  return (type >= kFloat32 && type <= kOldTensor) || type == kTensor || type == kNone ||
         ((type == kTuple || type == kList) &&
          std::ranges::all_of(each(attribute, wire_Attribute_values), is_value));
}

Value Contents::value(const wire_Attribute* attribute) {
  const std::string_view description = text_of(wire_Attribute_ref_attr_name(attribute));
  const int32_t type = wire_Attribute_type(attribute);
  if (type == kNone || description == "none") return {};
  if (type == kMemoryMonad || type == kIoMonad || description.starts_with("Monad:")) return Monad();
  if (type == kTuple || type == kList) {
    std::vector<Value> items;
    for (const auto* item : each(attribute, wire_Attribute_values)) items.push_back(value(item));
    return Sequence(std::move(items), type == kList);
  }
  if (type == kTensor || type == kOldTensor) {
    const auto tensors = each(attribute, wire_Attribute_tensors);
    if (tensors.empty()) refuse("a constant lacks its tensor");
    const bool is_type = !wire_Tensor_has_raw_data(tensors[0]) &&
                         !wire_Tensor_has_external_data(tensors[0]) &&
                         each(tensors[0], wire_Tensor_dims).empty();
    if (is_type) return dtype_of(wire_Tensor_data_type(tensors[0]));
    return tensor(tensors[0]);
  }
  return description.find('[') != std::string_view::npos
             ? described_sequence(attribute, description)
             : scalar_of(attribute, 0);
}

Tensor Contents::tensor(const wire_Tensor* message) {
  const std::string_view name = text_of(wire_Tensor_name(message));
  if (wire_Tensor_compression_type(message) != 0) refuse("the tensor '", name, "' is compressed");
  const DType dtype = dtype_of(wire_Tensor_data_type(message));
  const auto dims = each(message, wire_Tensor_dims);
  const Shape shape(dims.begin(), dims.end());
  const std::string_view bytes = wire_Tensor_has_external_data(message)
                                     ? external_bytes(wire_Tensor_external_data(message))
                                     : text_of(wire_Tensor_raw_data(message));
  if (const int64_t needed = element_count("load", shape) * item_size(dtype);
      std::cmp_not_equal(needed, bytes.size())) {
    refuse("the tensor '", name, "' of shape ", shape, " needs ", needed, " bytes, but got ",
           bytes.size());
  }
  const Tensor values = Tensor::from_host(bytes.data(), shape, dtype, cpu_device());
  detail::make_booleans_plain(values);
  return to_device(values, default_device());
}

std::string_view Contents::external_bytes(const wire_External* place) {
  const std::string location(text_of(wire_External_location(place)));
  // With links followed, so that none leads out.
  std::error_code ignored;
  const auto folder = std::filesystem::weakly_canonical(folder_, ignored);
  const auto path = std::filesystem::weakly_canonical(folder / location.c_str(), ignored);
  const auto within = path.lexically_relative(folder);
  if (within.empty() || *within.begin() == "..") {
    refuse("external data must lie in the model's folder, but got '", location, "'");
  }
  Mapping& file = data_files_.try_emplace(path, path).first->second;
  const auto offset = static_cast<size_t>(wire_External_offset(place));
  const auto length = static_cast<size_t>(wire_External_length(place));
  if (offset > file.size || length > file.size - std::max(offset, file.taken)) {
    refuse("'", location, "' has ", file.size, " bytes, too few for the tensors that lie in it");
  }
  file.taken += length;
  return {file.data.get() + offset, length};
}

}  // namespace sporeling::mindir
