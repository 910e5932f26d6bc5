// xtensor has a reader too, but it allocates whatever a header claims and misses a truncated file.

#include "sporeling/io/npy.h"

#include <charconv>

#include "sporeling/io/file.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/view.h"

namespace sporeling {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kAlignment = 64;
constexpr uint64_t kLargestHeader = 0xffff;
constexpr std::array<std::string_view, kDTypeCount> kDescriptions = {
    "|b1", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4",
    "<u8", "<f2", "",    "<f4", "<f8", "<c8", "<c16"};

/// The dictionary that describes the array, in Python's notation.
class Header {
 public:
  Header(const detail::FileReader& file, std::string text) : file_(file), text_(std::move(text)) {
    std::erase(text_, ' ');
    std::ranges::replace(text_, '"', '\'');
  }

  DType dtype() const {
    std::string description(between("'descr':'", '\''));
    if (description.size() >= 3 &&
        std::string_view("<>=|").find(description[0]) != std::string::npos) {
      // One byte has no order, and '=' and '|' stand for this host's.
      const bool is_one_byte = description.substr(2) == "1";
      if (is_one_byte || description[0] != '>') description[0] = is_one_byte ? '|' : '<';
    }
    const auto* found = std::ranges::find(kDescriptions, description);
    if (description.empty() || found == kDescriptions.end()) {
      file_.refuse("its dtype is not a little-endian boolean or number");
    }
    return static_cast<DType>(found - kDescriptions.begin());
  }

  bool is_column_major() const {
    if (text_.find("'fortran_order':False") != std::string::npos) return false;
    if (text_.find("'fortran_order':True") != std::string::npos) return true;
    file_.refuse("its header gives no order");
  }

  Shape shape() const {
    Shape sizes;
    for (std::string_view rest = between("'shape':(", ')'); !rest.empty();) {
      const std::string_view digits = rest.substr(0, rest.find(','));
      int64_t size = 0;
      const auto [end, error] = std::from_chars(digits.begin(), digits.end(), size);
      if (error != std::errc() || end != digits.end()) file_.refuse("its shape is malformed");
      sizes.push_back(size);
      rest.remove_prefix(std::min(digits.size() + 1, rest.size()));
    }
    return sizes;
  }

 private:
  std::string_view between(std::string_view opening, char closing) const {
    const size_t key = text_.find(opening);
    const size_t start = key + opening.size();
    const size_t end = key == std::string::npos ? key : text_.find(closing, start);
    if (end == std::string::npos) file_.refuse(join_text("its header has no ", opening, "..."));
    return std::string_view(text_).substr(start, end - start);
  }

  const detail::FileReader& file_;
  std::string text_;
};

}  // namespace

Tensor load_npy(const std::string& path, Device& device) {
  detail::FileReader file("load_npy", path);
  if (file.text(kMagic.size()) != kMagic) file.refuse("it is not a .npy file");
  const uint64_t version = file.integer(2);
  if (version < 1 || version > 3) file.refuse("its version is not 1.0, 2.0 or 3.0");
  const uint64_t header_bytes = file.integer(version == 1 ? 2 : 4);
  if (header_bytes > kLargestHeader) file.refuse("its header is too long");
  const Header header(file, file.text(header_bytes));

  Shape shape = header.shape();
  Dims axes = all_axes(std::ssize(shape));
  if (header.is_column_major()) {
    std::ranges::reverse(shape);
    std::ranges::reverse(axes);
  }
  const Tensor stored = file.tensor(shape, header.dtype());
  if (file.remaining() > 0) file.refuse("it is longer than its header says");
  return to_device(contiguous(permute(stored, axes)), device);
}

void save_npy(const std::string& path, const Tensor& x) {
  const std::string_view description = kDescriptions[index_of(x.dtype())];
  if (description.empty()) {
    fail<TypeError>("save_npy", "NumPy must have the dtype, but got ", x.dtype(),
                    ". Cast it first");
  }
  std::string header =
      join_text("{'descr': '", description, "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : x.shape()) header += join_text(size, ", ");
  header += "), }";
  const size_t other_bytes = kMagic.size() + 2 + 2 + 1;
  while ((header.size() + other_bytes) % kAlignment != 0) header += ' ';
  header += '\n';

  detail::FileWriter file("save_npy", path);
  file.text(kMagic);
  file.integer(1, 2);
  file.integer(header.size(), 2);
  file.text(header);
  file.tensor(x);
  file.commit();
}

}  // namespace sporeling
