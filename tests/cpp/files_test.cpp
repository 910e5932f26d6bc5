// The files that are read but not written here come from references.py.

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "sporeling/sporeling.h"
#include "sporeling/testing.h"

namespace sporeling {
namespace {

using testing::AllClose;

std::string contents(const std::string& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

std::string written(const std::string& bytes) {
  std::filesystem::remove("scratch");
  std::ofstream("scratch", std::ios::binary) << bytes;
  return "scratch";
}

std::string with_length(const std::string& header, size_t length_bytes) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), length_bytes) + header;
}

/// While it lives, the process can map 256 MiB more at most.
class MemoryCap {
 public:
  MemoryCap() {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit capped = {(pages * getpagesize()) + (rlim_t{256} << 20), before_.rlim_max};
    REQUIRE(setrlimit(RLIMIT_AS, &capped) == 0);
  }
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

Tensor counting() { return reshape(arange(0, 24, 1, DType::Int64), {2, 3, 4}); }

TEST_CASE("Files of every dtype are read as NumPy and safetensors wrote them") {
  const TensorDict tensors = load_safetensors("dtypes.safetensors");
  CHECK(tensors.size() == kRealDTypeCount - 1);
  for (const auto& [name, x] : tensors) {
    std::string dtype = to_text(x.dtype());
    for (char& letter : dtype) letter = static_cast<char>(std::tolower(letter));
    CHECK(dtype == name);
    CHECK_THAT(x, AllClose(cast(counting(), x.dtype())));
    CHECK(load_npy(name + ".npy").dtype() == x.dtype());
    CHECK_THAT(load_npy(name + ".npy"), AllClose(x));
  }
  CHECK_THAT(load_npy("column_major.npy"), AllClose(counting()));
  CHECK_THAT(load_npy("version2.npy"), AllClose(counting()));
  CHECK_THAT(load_npy("scalar.npy"), AllClose(tensor(2.5)));
}

TEST_CASE("Complex tensors are read, printed, and saved where the format has their dtype") {
  const Tensor z = load_npy("complex.npy");
  CHECK(z.dtype() == DType::Complex128);
  CHECK_THAT(z, AllClose(counting() * Scalar::complex(1, -2)));
  CHECK_THAT(z, !AllClose(conj(z)));
  CHECK(to_text(select(flatten(z), 0, 1)).ends_with("value=1-2j)"));
  CHECK_THROWS_AS(save_safetensors("complex.safetensors", {{"z", z}}), TypeError);
  save_safetensors("complex.safetensors", {{"z", cast(z, DType::Complex64)}});
  CHECK_THAT(load_safetensors("complex.safetensors").at("z"), AllClose(z));
}

TEST_CASE("Saved tensors come back, whatever their layout") {
  const TensorDict tensors = {{"strided", transpose(counting())},
                              {"empty", zeros({0, 3})},
                              {"odd \"name\"", tensor({true, false, true})},
                              {"scalar", tensor(2.5, DType::Float16)}};
  save_safetensors("saved.safetensors", tensors);
  for (const auto& [name, x] : tensors) {
    CHECK_THAT(load_safetensors("saved.safetensors").at(name), AllClose(x));
    save_npy("saved.npy", x);
    CHECK_THAT(load_npy("saved.npy"), AllClose(x));
  }
  const Tensor brain = tensor({1.5}, DType::BFloat16);
  save_safetensors("scratch", {{"x", brain}});
  CHECK(load_safetensors("scratch").at("x").dtype() == DType::BFloat16);
  CHECK_THROWS_AS(save_npy("scratch", brain), TypeError);
}

TEST_CASE("A checkpoint is read as Python wrote it, and comes back from C++") {
  StringDict strings;
  const TensorDict tensors =
      load_checkpoint("python.ckpt", {.crc_check = true, .strings = &strings});
  CHECK(tensors.at("halves").dtype() == DType::BFloat16);
  CHECK_THAT(tensors.at("halves"), AllClose(counting(), {0, 0}));
  CHECK_THAT(tensors.at("flags"), AllClose(counting() > 5));
  CHECK_THAT(tensors.at("epoch"), AllClose(tensor(3)));
  CHECK(strings == StringDict{{"note", "déjà 😀"}});

  save_checkpoint("saved.ckpt", {{"x", transpose(counting())}, {"y", ones({0})}}, {true, strings});
  const auto is_x = [](const std::string& name) { return name == "x"; };
  CHECK(load_checkpoint("saved.ckpt", {is_x, true, &strings}).size() == 1);
  CHECK_THAT(load_checkpoint("saved.ckpt").at("x"), AllClose(transpose(counting())));
  CHECK_THROWS_AS(save_checkpoint("saved.ckpt", {{"z", load_npy("complex.npy")}}), TypeError);

  std::string bytes = contents("saved.ckpt");
  bytes[100] ^= 1;
  CHECK_THROWS_AS(load_checkpoint(written(bytes), {.crc_check = true}), ValueError);
}

TEST_CASE("A save that fails leaves things as they were") {
  std::filesystem::remove_all("failing");
  std::filesystem::create_directories("failing/folder");
  save_npy("failing/kept", ones({1}));
  // Its header is written before its copy runs out of memory.
  CHECK_THROWS_AS(save_npy("failing/kept", broadcast_to(ones({1}), {int64_t{1} << 50})), Error);
  CHECK_THROWS_AS(save_npy("failing/folder", ones({1})), Error);
  CHECK_THROWS_AS(save_safetensors("failing/kept", {{"\xff", ones({1})}}), ValueError);
  CHECK_THAT(load_npy("failing/kept"), AllClose(ones({1})));
  CHECK(std::distance(std::filesystem::directory_iterator("failing"), {}) == 2);
}

TEST_CASE("A save follows links, keeps permissions, and clears the drafts of killed saves") {
  namespace fs = std::filesystem;
  fs::remove_all("linked");
  fs::create_directory("linked");
  fs::create_symlink("target", "linked/link");
  const mode_t mask = umask(0027);
  save_npy("linked/link", ones({1}));
  umask(mask);
  CHECK(fs::status("linked/target").permissions() == fs::perms{0640});

  const std::string dead = "linked/.sporeling-draft.elsewhere.1.tmp";
  const std::string recent = "linked/.sporeling-draft.elsewhere.2.tmp";
  for (const std::string& draft : {dead, recent}) std::ofstream(draft) << "half";
  fs::last_write_time(dead, fs::last_write_time(dead) - std::chrono::hours(1));
  fs::permissions("linked/target", fs::perms{0600});
  save_safetensors("linked/link", {{"x", ones({2})}});
  CHECK(fs::is_symlink("linked/link"));
  CHECK(load_safetensors("linked/target").contains("x"));
  CHECK(fs::status("linked/target").permissions() == fs::perms{0600});
  CHECK((!fs::exists(dead) && fs::exists(recent)));
}

TEST_CASE("A type of one byte may state any byte order") {
  const std::string order = GENERATE("<", ">", "=", "|");
  const auto file = [&](const std::string& type, const std::string& data) {
    const std::string header =
        "{'descr': '" + order + type + "', 'fortran_order': False, 'shape': (1,), }";
    return written(std::string("\x93NUMPY\1\0", 8) + with_length(header, 2) + data);
  };
  CHECK_THAT(load_npy(file("u1", "\xfe")), AllClose(254));
  CHECK_THAT(load_npy(file("i1", "\xfe")), AllClose(-2));
  CHECK(load_npy(file("b1", "\1")).dtype() == DType::Bool);
  if (order == ">") CHECK_THROWS_AS(load_npy(file("i2", "ab")), ValueError);
}

TEST_CASE("Foreign and lying files are refused") {
  for (const char* path : {"absent", ".", "big_endian.npy", "text.npy", "dtypes.safetensors"}) {
    CHECK_THROWS_AS(load_npy(path), ValueError);
  }
  for (const std::string shape : {"(1000000000000,)", "(-1,)", "(4294967296, 4294967296)", "(x)"}) {
    const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}";
    const std::string bytes = std::string("\x93NUMPY\1\0", 8) + with_length(header, 2) + "1234";
    CHECK_THROWS_AS(load_npy(written(bytes)), ValueError);
  }

  const auto entry = [](const std::string& shape, const std::string& offsets) {
    return R"("x": {"dtype": "U8", "shape": )" + shape + R"(, "data_offsets": )" + offsets + "}";
  };
  const auto load = [](const std::string& header) {
    return load_safetensors(written(with_length(header, 8) + "1234"));
  };
  CHECK(load("{" + entry("[4]", "[0, 4]") + "}").size() == 1);
  for (const std::string& entries :
       {entry("[1000000000000]", "[0, 1000000000000]"), entry("[1000000000000]", "[0, 4]"),
        entry("[-4]", "[4, 0]"), entry("[3]", "[1, 4]"), entry("[3]", "[0, 3]"),
        entry("[4.0]", "[0, 4]"), entry("[4]", "[0]"), entry("[4294967296, 4294967296]", "[0, 0]"),
        entry("[2]", "[0, 2]") + "," + entry("[2]", "[2, 4]"), std::string(R"("x": 1)"),
        R"("__metadata__": )" + std::string(100000, '[')}) {
    CAPTURE(entries.substr(0, 100));
    CHECK_THROWS_AS(load("{" + entries + "}"), ValueError);
  }
  CHECK_THROWS_AS(load("[]"), ValueError);
  CHECK_THROWS_AS(load_safetensors("int8.npy"), ValueError);
}

TEST_CASE("A truncated file is refused, and a mutated one is read or refused") {
  const std::string path = GENERATE("int8.npy", "sgd.safetensors", "sgd.ckpt");
  const auto is_refused = [&](const std::string& bytes) {
    try {
      if (path.ends_with("npy")) load_npy(written(bytes));
      if (path.ends_with("safetensors")) load_safetensors(written(bytes));
      if (path.ends_with("ckpt")) load_checkpoint(written(bytes));
      return false;
    } catch (const ValueError&) {
      return true;
    }
  };
  const std::string whole = contents(path);
  REQUIRE_FALSE(is_refused(whole));
  for (size_t length = 0; length < whole.size(); ++length)
    REQUIRE(is_refused(whole.substr(0, length)));

  const char* wanted = std::getenv("SPORELING_FUZZ_FILES");
  const int64_t rounds = wanted != nullptr ? std::stoll(wanted) : 3000;
  std::mt19937 draw(rounds);
  const std::string symbols("0123456789-.,:[]{}()'\"e \0\xff", 26);
  const MemoryCap cap;
  for (int64_t round = 0; round < rounds; ++round) {
    std::string bytes = whole;
    for (int64_t i = 0; i <= round % 3; ++i) {
      const std::string piece = std::array{std::string(1, symbols[draw() % symbols.size()]),
                                           whole.substr(draw() % whole.size(), draw() % 30),
                                           std::to_string(uint64_t{1} << draw() % 64)}[draw() % 3];
      bytes.replace(draw() % bytes.size(), draw() % 4 > 0 ? piece.size() : 1, piece);
    }
    REQUIRE_NOTHROW(is_refused(bytes));
  }
}

}  // namespace
}  // namespace sporeling
