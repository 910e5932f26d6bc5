#pragma once

// jpeglib.h needs FILE and size_t before it.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
// clang-format on

#include <csetjmp>
#include <cstdint>
#include <span>

namespace sporeling::python {

/// Decodes one JPEG file, or a part of it, with libjpeg-turbo. Errors are `ValueError`s.
class JpegReader {
 public:
  /// Reads the header. `file` must outlive the reader.
  explicit JpegReader(std::span<const uint8_t> file);
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  int64_t height() const { return state_.info.image_height; }
  int64_t width() const { return state_.info.image_width; }
  /// The library can neither crop such a file nor convert its colours.
  bool is_lossless() const;

  /// Writes the RGB pixels of a box, as they are in the whole image. Can be called once.
  void read(int64_t top, int64_t left, int64_t height, int64_t width, uint8_t* pixels);

 private:
  struct State {
    jpeg_decompress_struct info{};
    jpeg_error_mgr errors{};
    std::jmp_buf failure{};
    bool is_past_end = false;

    ~State() { jpeg_destroy_decompress(&info); }
  };

  template <class Calls>
  void attempt(const Calls& calls);

  std::span<const uint8_t> file_;
  State state_;
};

}  // namespace sporeling::python
