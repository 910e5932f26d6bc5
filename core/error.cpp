#include "sporeling/core/error.h"

#include <array>
#include <charconv>

namespace sporeling {

std::string to_text(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace sporeling
