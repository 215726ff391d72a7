#include "read/formats/writers.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "read/analysis/call_tree.h"
#include "read/page/flame_style.h"
#include "read/profile/account_text.h"

namespace skewless::formats {
namespace {

// In pixels.
constexpr double kPictureWidth = 1200;
constexpr double kMargin = 12;
constexpr double kGraphWidth = kPictureWidth - 2 * kMargin;
constexpr double kRowHeight = 17;
constexpr double kCharacterWidth = 6.65;  // of monospace at 11 px
constexpr double kLabelIndent = 3;
constexpr double kNarrowestFrame = 1;

std::string xml_text(std::string text) {
  // The last two are the only printable characters that XML forbids.
  for (const auto& [from, to] : {std::pair{"&", "&amp;"}, std::pair{"<", "&lt;"}, std::pair{">", "&gt;"},
                                 std::pair{"\xef\xbf\xbe", "\\ufffe"}, std::pair{"\xef\xbf\xbf", "\\uffff"}})
    boost::replace_all(text, from, to);
  return text;
}

bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

double text_width(const std::string& text) {
  return kCharacterWidth * static_cast<double>(std::ranges::count_if(text, starts_character));
}

std::string cut_to_width(const std::string& text, double width) {
  if (text_width(text) <= width) return text;
  if (width < 3 * kCharacterWidth) return "";
  std::size_t end = 0;
  for (double used = kCharacterWidth; end < text.size(); ++end) {
    if (starts_character(text[end])) used += kCharacterWidth;
    if (used > width) break;
  }
  return text.substr(0, end) + "…";
}

std::string label_of(const profile::Function& function, double width) {
  std::string label = function.shown();
  if (text_width(label) > width) label = function.name;
  if (width >= 3 * kCharacterWidth)
    for (const std::string& shorter : page::shorter_names(function))
      if (text_width(label) > width) label = shorter;
  return cut_to_width(label, width);
}

class Picture {
 public:
  explicit Picture(const profile::Profile& profile) : profile_(profile), tree_(profile), palette_(profile) {
    add_line(profile.account.capture.target, "heading");
    for (const profile::AccountLine& line : profile::describe(profile.account))
      if (line.topic != "collector" && line.topic != "intervals" && line.topic != "gaps")
        add_line(fmt::format("{:<9} {}", line.topic, line.text), "account");
    for (const std::string& warning : profile.account.warnings) add_line("warning   " + warning, "account");
    if (profile.filtered) add_line("filtered  " + profile::filtered_text(profile), "account");
    add_legend();
    if (profile.tallies.empty()) add_line("There are no samples to show.", "heading");
    for (const bool waiting : {false, true}) add_graph(waiting);
  }

  void write(const Sink& sink) const {
    sink(fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-size="11" fill="#1c2430"
     font-family="'DejaVu Sans Mono', Menlo, Consolas, monospace">
<style>.heading {{ font-weight: bold }} .account {{ fill: #5b6573; white-space: pre }}</style>
<rect width="100%" height="100%" fill="#fff"/>
)",
                     kPictureWidth, y_ + kMargin));
    sink(body_);
    sink("</svg>\n");
  }

 private:
  void add_line(const std::string& text, std::string_view style) {
    body_ += fmt::format("<text class=\"{}\" x=\"{}\" y=\"{}\">{}</text>\n", style, kMargin, y_ + 12,
                         xml_text(cut_to_width(text, kGraphWidth)));
    y_ += kRowHeight;
  }

  void add_box(double x, double y, double width, const std::string& color, const std::string& label) {
    const double gap = width > 3 ? 0.5 : 0;
    body_ += fmt::format(R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" fill="{}"/>)", x, y, width - gap,
                         kRowHeight - 1, color);
    if (!label.empty())
      body_ += fmt::format(R"(<text x="{:.2f}" y="{}">{}</text>)", x + kLabelIndent, y + 12, xml_text(label));
  }

  void add_legend() {
    double x = kMargin;
    for (const page::LegendEntry& entry : palette_.legend()) {
      const std::string text = cut_to_width(entry.text, kGraphWidth / 7);
      const double width = text_width(text) + 2 * kLabelIndent;
      add_box(x, y_ + 4, width, entry.color, text);
      x += width + 6;
    }
    y_ += kRowHeight + 4;
  }

  void add_frame(const profile::Function& function, double x, double y, std::uint64_t periods, std::uint64_t whole) {
    const double width = kGraphWidth * static_cast<double>(periods) / static_cast<double>(whole);
    const std::string library = function.library.empty() ? "" : " (" + function.library + ")";
    const std::string title = fmt::format("{}, {}: {}{}", profile_.periods_with_unit(periods),
                                          profile::percent_text(periods, whole), function.shown(), library);
    body_ += fmt::format("<g><title>{}</title>", xml_text(title));
    add_box(x, y, width, palette_.color_of(function), label_of(function, width - 2 * kLabelIndent));
    body_ += "</g>\n";
  }

  std::string heading_of(std::uint64_t whole, bool waiting) const {
    if (profile_.unit() == profile::Unit::occurrences) return profile_.periods_with_unit(whole);
    if (profile_.unit() == profile::Unit::bytes)
      return fmt::format("{} {}", profile_.periods_with_unit(whole), description_of(profile_.heap.measure));
    return (waiting ? "Waiting: " : "Running: ") +
           profile::duration_text(static_cast<double>(whole) * static_cast<double>(profile_.period()));
  }

  void add_graph(bool waiting) {
    std::uint64_t whole = 0;
    for (const profile::Tally& tally : profile_.tallies) whole += tally.waiting == waiting ? tally.periods : 0;
    if (whole == 0) return;
    y_ += kRowHeight / 2;
    add_line(heading_of(whole, waiting) + (profile_.filtered ? ", after filters" : ""), "heading");

    auto [drawn, too_narrow] =
        tree_.busy(profile_.tallies, waiting ? profile::States::waiting : profile::States::running,
                   kNarrowestFrame * static_cast<double>(whole) / kGraphWidth);
    // A caller is at least as wide as its callees and has a lower id, so it comes before them.
    std::ranges::stable_sort(drawn, std::greater{}, &analysis::CallTotals::total);

    struct Corner {
      double x, y;
    };
    add_frame({.name = "all", .kind = profile::CodeKind::label}, kMargin, y_, whole, whole);
    y_ += kRowHeight;
    std::map<analysis::CallId, Corner> next_callee{{0, {kMargin, y_}}};
    for (const auto& [id, self, total] : drawn) {
      const analysis::Call& call = tree_.calls()[id];
      Corner& corner = next_callee.at(call.caller);
      add_frame(profile_.functions[call.function], corner.x, corner.y, total, whole);
      next_callee[id] = {corner.x, corner.y + kRowHeight};
      corner.x += kGraphWidth * static_cast<double>(total) / static_cast<double>(whole);
      y_ = std::max(y_, corner.y + kRowHeight);
    }
    if (too_narrow > 0) add_line(fmt::format("{} frames are too narrow to draw.", too_narrow), "account");
  }

  const profile::Profile& profile_;
  analysis::CallTree tree_;
  page::Palette palette_;
  std::string body_;
  double y_ = kMargin;
};

}  // namespace

void write_flame_svg(const profile::Profile& profile, const Sink& sink) { Picture(profile).write(sink); }

}  // namespace skewless::formats
