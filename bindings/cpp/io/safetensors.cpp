#include "sporeling/io/safetensors.h"

#include <nlohmann/json.hpp>

#include "sporeling/io/file.h"
#include "sporeling/ops/copy.h"

namespace sporeling {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kLoad = "load_safetensors";
constexpr std::string_view kSave = "save_safetensors";
constexpr std::string_view kMetadata = "__metadata__";
constexpr uint64_t kLargestHeader = 100'000'000;  // The format's own limit.
constexpr int kDeepestValue = 3;
constexpr std::array<std::string_view, kDTypeCount> kDTypeNames = {
    "BOOL", "I8",  "I16",  "I32", "I64", "U8",  "U16", "U32",
    "U64",  "F16", "BF16", "F32", "F64", "C64", ""};

struct Entry {
  std::string name;
  DType dtype;
  Shape shape;
  /// Where its bytes begin and end, counted from the end of the header.
  Dims offsets;
};

Entry read_entry(const detail::FileReader& file, const std::string& name, const Json& fields) {
  const auto refuse = [&](std::string_view fault) {
    file.refuse(join_text("'", name, "' ", fault));
  };
  const auto sizes = [&](const Json& list) {
    if (!list.is_array() || list.size() > kMaxRank) refuse("has a malformed shape or offsets");
    Dims values;
    for (const Json& value : list) {
      if (!value.is_number_unsigned() || value.get<int64_t>() < 0) refuse("has a malformed size");
      values.push_back(value.get<int64_t>());
    }
    return values;
  };
  const auto& dtype = fields.at("dtype").get_ref<const std::string&>();
  const auto* found = std::ranges::find(kDTypeNames, dtype);
  if (dtype.empty() || found == kDTypeNames.end()) refuse("has the unsupported dtype " + dtype);
  Entry entry = {name, static_cast<DType>(found - kDTypeNames.begin()), sizes(fields.at("shape")),
                 sizes(fields.at("data_offsets"))};
  const int64_t bytes = element_count(kLoad, entry.shape) * item_size(entry.dtype);
  if (entry.offsets.size() != 2 || entry.offsets[1] - entry.offsets[0] != bytes) {
    refuse(join_text("should span ", bytes, " bytes, but has the offsets ", entry.offsets));
  }
  return entry;
}

/// In the order of their bytes, which fill the rest of the file exactly.
std::vector<Entry> read_header(detail::FileReader& file) {
  const uint64_t header_bytes = file.integer(8);
  if (header_bytes > kLargestHeader) file.refuse("it is not a safetensors file");
  // Each part is checked and dropped as it ends, so no large tree is ever built.
  std::multimap<std::pair<int64_t, int64_t>, Entry> by_offsets;
  std::string name;
  size_t parts = 0;
  const auto visit = [&](int depth, Json::parse_event_t event, const Json& value) {
    using Event = Json::parse_event_t;
    if (depth == 0 && event != Event::object_start && event != Event::object_end) {
      file.refuse("its header is not a dictionary");
    }
    if (depth > kDeepestValue) file.refuse("its header is nested too deeply");
    if (depth == 1 && event == Event::key) {
      name = value.get<std::string>();
      parts = 0;
      return name != kMetadata;
    }
    if (depth == 0 || name == kMetadata) return true;
    if (++parts > 4 * kMaxRank) file.refuse(join_text("'", name, "' has too long a description"));
    if (depth > 1 || event == Event::object_start) return true;
    Entry entry = read_entry(file, name, value);
    by_offsets.emplace(std::pair(entry.offsets[0], entry.offsets[1]), std::move(entry));
    return false;
  };
  try {
    std::ignore = Json::parse(file.text(header_bytes), visit);
  } catch (const Json::exception& error) {
    file.refuse(join_text("its header is malformed. ", error.what()));
  }

  std::vector<Entry> entries;
  int64_t end = 0;
  for (auto& [offsets, entry] : by_offsets) {
    if (offsets.first != end) file.refuse("its tensors overlap or leave a gap");
    end = offsets.second;
    entries.push_back(std::move(entry));
  }
  if (std::cmp_not_equal(end, file.remaining())) {
    file.refuse(join_text("it should have ", end, " bytes of data, but has ", file.remaining()));
  }
  return entries;
}

}  // namespace

TensorDict load_safetensors(const std::string& path, Device& device) {
  detail::FileReader file(kLoad, path);
  TensorDict tensors;
  for (const Entry& entry : read_header(file)) {
    if (tensors.contains(entry.name)) file.refuse(join_text("it has '", entry.name, "' twice"));
    tensors[entry.name] = to_device(file.tensor(entry.shape, entry.dtype), device);
  }
  return tensors;
}

void save_safetensors(const std::string& path, const TensorDict& tensors) {
  for (const auto& [name, x] : tensors) {
    if (kDTypeNames[index_of(x.dtype())].empty()) {
      fail<TypeError>(kSave, "the format must have the dtype, but got ", x.dtype(), " for '", name,
                      "'. Cast it first");
    }
  }
  Json fields = {{kMetadata, {{"format", "ms"}}}};
  std::vector<const Tensor*> in_order;
  int64_t end = 0;
  // The widest first, which keeps each one aligned for readers that map the file.
  for (const int64_t width : {8, 4, 2, 1}) {
    for (const auto& [name, x] : tensors) {
      if (item_size(x.dtype()) != width) continue;
      if (name == kMetadata) fail<ValueError>(kSave, "no tensor may be called '", name, "'");
      fields[name] = {{"dtype", kDTypeNames[index_of(x.dtype())]},
                      {"shape", std::vector(x.shape().begin(), x.shape().end())},
                      {"data_offsets", {end, end + x.nbytes()}}};
      end += x.nbytes();
      in_order.push_back(&x);
    }
  }
  std::string header;
  try {
    header = fields.dump();
  } catch (const Json::exception& error) {
    fail<ValueError>(kSave, "the names must be UTF-8. ", error.what());
  }
  header.resize((header.size() + 7) / 8 * 8, ' ');

  detail::FileWriter file(kSave, path);
  file.integer(header.size(), 8);
  file.text(header);
  for (const Tensor* x : in_order) file.tensor(*x);
  file.commit();
}

}  // namespace sporeling
