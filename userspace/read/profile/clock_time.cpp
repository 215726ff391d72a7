#include "read/profile/clock_time.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <set>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/strings.h"

namespace skewless::profile {
namespace {

constexpr Nanos kMinute = 60 * kSecond, kHour = 60 * kMinute, kDay = 24 * kHour;
constexpr Nanos kLatest = Nanos{1} << 62;

// The C library knows one zone at a time.
class InZone {
 public:
  explicit InZone(const std::string& zone) : changes_(!zone.empty()) {
    if (const char* before = std::getenv("TZ")) before_ = before;
    if (changes_) setenv("TZ", zone.c_str(), 1);
    tzset();
  }
  InZone(const InZone&) = delete;
  InZone& operator=(const InZone&) = delete;
  ~InZone() {
    if (changes_) before_ ? setenv("TZ", before_->c_str(), 1) : unsetenv("TZ");
    tzset();
  }

 private:
  bool changes_;
  std::optional<std::string> before_;
};

std::tm local_time(Nanos time_unix) {
  const std::time_t seconds = time_unix / kSecond;
  std::tm fields{};
  localtime_r(&seconds, &fields);
  return fields;
}

Nanos time_on(std::tm day, int days_later, Nanos time_of_day, int is_summer = -1) {
  day.tm_mday += days_later;
  day.tm_hour = static_cast<int>(time_of_day / kHour);
  day.tm_min = static_cast<int>(time_of_day % kHour / kMinute);
  day.tm_sec = 0;
  day.tm_isdst = is_summer;
  return std::clamp<Nanos>(mktime(&day), 0, kLatest / kSecond) * kSecond + time_of_day % kMinute;
}

// Takes the first of the formats that fits.
bool take(const char*& text, std::initializer_list<const char*> formats, std::tm& fields) {
  return std::ranges::any_of(formats, [&](const char* format) {
    std::tm found = fields;
    const char* rest = strptime(text, format, &found);
    if (rest == nullptr) return false;
    text = rest;
    fields = found;
    return true;
  });
}

bool take_word(const char*& text, std::string_view word) {
  const bool found = strncasecmp(text, word.data(), word.size()) == 0;
  if (found) text += word.size();
  return found;
}

// TZ counts hours westwards.
std::string zone_with_offset(long seconds_east) {
  return fmt::format("UTC{}{}:{:02}", seconds_east > 0 ? '-' : '+', std::labs(seconds_east) / 3600,
                     std::labs(seconds_east) / 60 % 60);
}

std::optional<std::string> zone_named(std::string_view text) {
  const std::string name(text.substr(std::min(text.find_first_not_of(' '), text.size())));
  if (name.empty()) return name;
  const char* rest = name.c_str();
  if ((take_word(rest, "UTC") || take_word(rest, "GMT") || take_word(rest, "Z")) && *rest == '\0') return "UTC0";
  // "+1" is "+01".
  const std::string offset = std::string(rest).size() == 2 ? std::string{rest[0], '0', rest[1]} : rest;
  rest = offset.c_str();
  if (std::tm fields{}; take(rest, {"%z"}, fields) && *rest == '\0') return zone_with_offset(fields.tm_gmtoff);
  // What our own headers print, in winter or in summer.
  for (const Nanos ago : {Nanos{0}, 121 * kDay, 243 * kDay})
    if (const std::tm then = local_time(read_clock(CLOCK_REALTIME) - ago); strcasecmp(then.tm_zone, name.c_str()) == 0)
      return zone_with_offset(then.tm_gmtoff);
  // The C library takes any zone that it lacks for UTC.
  const bool is_known = !contains(name, ".") && open_regular("/usr/share/zoneinfo/" + name);
  return is_known ? std::optional(name) : std::nullopt;
}

std::optional<Nanos> take_time_of_day(const char*& text) {
  std::tm fields{};
  if (!take(text, {"%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S", "%H:%M"}, fields)) return std::nullopt;
  Nanos time = fields.tm_hour * kHour + fields.tm_min * kMinute + fields.tm_sec * kSecond;
  if (*text == '.' || *text == ',') {
    ++text;
    for (Nanos unit = kSecond; *text >= '0' && *text <= '9'; ++text) time += (*text - '0') * (unit /= 10);
  }
  return time;
}

}  // namespace

Nanos Moment::to_unix(TimeSpan recorded, std::optional<Nanos> after) const {
  if (kind != Kind::time_of_day) return kind == Kind::unix_time ? time : recorded.from + time;
  const InZone in_zone(zone);
  const std::tm day = local_time(after.value_or(recorded.until));
  std::set<Nanos, std::greater<>> times;
  for (const int days_later : {-1, 0, 1}) {
    const Nanos usual = *times.insert(time_on(day, days_later, time)).first;
    // Where summer time ends, an hour comes twice.
    for (const int is_summer : {0, 1})
      if (const Nanos other = time_on(day, days_later, time, is_summer); on_local_clock(other) == on_local_clock(usual))
        times.insert(other);
  }
  return *std::ranges::min_element(times, {}, [&](Nanos each) {
    if (after) return each > *after ? each : kLatest;
    return std::max<Nanos>({recorded.from - each, each - recorded.until, 0});
  });
}

std::optional<Moment> parse_clock_time(const std::string& text) {
  tzset();
  const Nanos now_unix = read_clock(CLOCK_REALTIME);
  if (strcasecmp(text.c_str(), "now") == 0) return Moment{Moment::Kind::unix_time, now_unix};
  if (text.starts_with('@')) {
    const double seconds = parse_number<double>(text.substr(1)).value_or(-1);
    if (!(seconds >= 0 && seconds < to_seconds(kLatest))) return std::nullopt;
    return Moment{Moment::Kind::unix_time, std::llround(seconds * 1e6) * kMicrosecond};
  }

  const char* rest = text.c_str();
  std::tm date{};
  const bool has_date = take(rest, {"%Y-%m-%dT", "%Y-%m-%d", "%Y/%m/%d"}, date);
  const bool is_yesterday = !has_date && take_word(rest, "yesterday");
  const bool has_day = has_date || is_yesterday || take_word(rest, "today");
  const std::optional<Nanos> time = take_time_of_day(rest);
  const std::optional<std::string> zone = zone_named(rest);
  if (!zone || (!has_day && !time)) return std::nullopt;
  if (!has_day) return Moment{Moment::Kind::time_of_day, *time, *zone};
  const InZone in_zone(*zone);
  // mktime would take February 30 for a day in March.
  if (has_date && local_time(time_on(date, 0, 12 * kHour)).tm_mday != date.tm_mday) return std::nullopt;
  return Moment{Moment::Kind::unix_time,
                time_on(has_date ? date : local_time(now_unix), is_yesterday ? -1 : 0, time.value_or(0))};
}

Nanos on_local_clock(Nanos time_unix) { return time_unix + local_time(time_unix).tm_gmtoff * kSecond; }

std::string clock_text(Nanos time_unix, const char* format) {
  const std::tm fields = local_time(time_unix);
  std::array<char, 128> text{};
  return {text.data(), strftime(text.data(), text.size(), format, &fields)};
}

std::string clock_span_text(Nanos from_unix, Nanos until_unix) {
  const auto differ = [&](const char* format) {
    return clock_text(from_unix, format) != clock_text(until_unix, format);
  };
  return clock_text(from_unix, differ("%Z") ? "%F %T %Z" : "%F %T") + " to " +
         clock_text(until_unix, differ("%F") ? "%F %T %Z" : "%T %Z");
}

Stretching round_stretching(TimeSpan span_unix, Nanos most, std::optional<Nanos> width) {
  const Nanos least = (span_unix.until - span_unix.from) / most;
  const auto choose = [&](Nanos unit, std::initializer_list<Nanos> counts) {
    for (const Nanos count : counts)
      if (!width && count * unit >= least) width = count * unit;
  };
  choose(kMillisecond, {10, 20, 50, 100, 200, 500});
  for (const Nanos unit : {kSecond, kMinute}) choose(unit, {1, 2, 5, 10, 15, 30});
  choose(kHour, {1, 2, 3, 6, 12});
  return {time_on(local_time(span_unix.from), 0, 0), width.value_or((least / kDay + 1) * kDay)};
}

}  // namespace skewless::profile
