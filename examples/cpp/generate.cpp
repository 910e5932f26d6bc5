// Continues a prompt with a published Llama model whose embedding is also its head, such as
// SmolLM2:
//
//   generate FOLDER LIMIT TOKEN...
//
// FOLDER has config.json and model.safetensors. Tokens go in and come out as numbers.

#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "decoder.h"
#include "sporeling/sporeling.h"

int main(int count, char** arguments) try {
  if (count < 4) throw std::invalid_argument("Usage: generate FOLDER LIMIT TOKEN...");
  const std::string folder = arguments[1];
  const sporeling::TensorDict published =
      sporeling::load_safetensors(folder + "/model.safetensors");
  const auto json = nlohmann::json::parse(std::ifstream(folder + "/config.json"));
  const Decoder net({json.at("vocab_size"), json.at("hidden_size"), json.at("intermediate_size"),
                     json.at("num_hidden_layers"), json.at("num_attention_heads"),
                     json.at("num_key_value_heads"), json.at("rms_norm_eps"),
                     json.at("rope_theta")});

  sporeling::TensorDict weights;
  for (const auto& [name, value] : published) {
    const std::string path = name.substr(name.find('.') + 1);  // Without "model.".
    weights[path == "embed_tokens.weight" ? "embed_tokens.embedding_table" : path] = value;
  }
  net.load_state_dict(weights);

  std::vector<int64_t> prompt;
  for (int i = 3; i < count; ++i) prompt.push_back(std::stol(arguments[i]));
  for (const int64_t token :
       net.generate(prompt, std::stoul(arguments[2]), json.at("eos_token_id"))) {
    std::cout << token << '\n';
  }
  sporeling::shut_down();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
