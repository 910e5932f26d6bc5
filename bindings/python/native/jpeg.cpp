#include "jpeg.h"

#include <jerror.h>

#include <algorithm>
#include <array>
#include <vector>

#include "sporeling/core/error.h"

namespace sporeling::python {
namespace {

// Pillow's limit, which the other formats have.
constexpr int64_t kMostPixels = 178'956'970;
// Colours are interpolated between neighbours, so the pixels at a cut edge come out differently.
constexpr int64_t kMargin = 8;
constexpr const char* kCutShort = "the file is cut short";

/// The inks are stored inverted, as Photoshop writes them.
void inks_to_rgb(const uint8_t* inks, int64_t count, uint8_t* rgb) {
  for (int64_t i = 0; i < count; ++i, inks += 4) {
    for (int c = 0; c < 3; ++c) *rgb++ = ((inks[c] * inks[3]) + 127) / 255;
  }
}

bool lacks_scans(const jpeg_decompress_struct& info) {
  return info.progressive_mode != 0 &&
         std::any_of(info.coef_bits, info.coef_bits + info.num_components, [](const auto& missing) {
           return std::ranges::any_of(missing, [](int bits) { return bits != 0; });
         });
}

}  // namespace

/// The library leaves by `longjmp`, so `calls` may own nothing that has a destructor.
template <class Calls>
void JpegReader::attempt(const Calls& calls) {
  if (setjmp(state_.failure) == 0) return calls();
  std::array<char, JMSG_LENGTH_MAX> message{};
  state_.errors.format_message(reinterpret_cast<j_common_ptr>(&state_.info), message.data());
  throw ValueError(state_.is_past_end ? kCutShort : message.data());
}

JpegReader::JpegReader(std::span<const uint8_t> file) : file_(file) {
  jpeg_decompress_struct* info = &state_.info;
  info->err = jpeg_std_error(&state_.errors);
  info->client_data = &state_;
  state_.errors.error_exit = [](j_common_ptr common) {
    std::longjmp(static_cast<State*>(common->client_data)->failure, 1);
  };
  // At the file's end the library warns, and supplies an end marker. If only that was missing, it
  // has nothing more to warn of.
  state_.errors.emit_message = [](j_common_ptr common, int level) {
    if (level >= 0) return;
    bool& is_past_end = static_cast<State*>(common->client_data)->is_past_end;
    if (is_past_end) common->err->error_exit(common);
    is_past_end = common->err->msg_code == JWRN_JPEG_EOF;
  };
  attempt([&] {
    jpeg_create_decompress(info);
    jpeg_mem_src(info, file.data(), file.size());
    jpeg_read_header(info, TRUE);
  });
  if (height() * width() > kMostPixels) {
    throw ValueError("it has " + std::to_string(height() * width()) + " pixels, and the limit is " +
                     std::to_string(kMostPixels));
  }
}

bool JpegReader::is_lossless() const {
  // Its scans name a predictor where others name their first coefficient.
  return state_.info.progressive_mode == 0 && state_.info.Ss != 0 && state_.info.Se == 0;
}

void JpegReader::read(int64_t top, int64_t left, int64_t height, int64_t width, uint8_t* pixels) {
  jpeg_decompress_struct* info = &state_.info;
  const bool has_inks = info->num_components == 4;
  const bool is_ended = std::ranges::equal(file_.last(2), std::array{0xFF, JPEG_EOI});
  info->out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
  std::vector<uint8_t> buffer((4 * this->width()) + 1);
  attempt([&] {
    jpeg_start_decompress(info);
    JDIMENSION start = std::max<int64_t>(left - kMargin, 0);
    JDIMENSION span = std::min(left + width + kMargin, this->width()) - start;
    jpeg_crop_scanline(info, &start, &span);
    jpeg_skip_scanlines(info, top);
    // The library would write an aligned line past the cache, from where it is slow to copy.
    JSAMPROW line = buffer.data() + 1;
    const uint8_t* wanted = line + ((left - start) * info->output_components);
    for (uint8_t* to = pixels; to < pixels + (height * width * 3); to += width * 3) {
      jpeg_read_scanlines(info, &line, 1);
      has_inks ? inks_to_rgb(wanted, width, to) : void(std::copy_n(wanted, width * 3, to));
    }
    // Whether a file is refused must not depend on the box.
    while (!is_ended && info->output_scanline < info->output_height) {
      jpeg_read_scanlines(info, &line, 1);
    }
  });
  if (state_.is_past_end && lacks_scans(*info)) throw ValueError(kCutShort);
}

}  // namespace sporeling::python
