# Spins at known points, and prints the interpreter's own backtrace of each. See known_points.py.

# A backtrace also has the methods that are built in, and from Ruby 3.4 a class before each label.
BUILT_IN = %w[new each sort_by fork times].freeze

def tell(locations)
  frames = locations.reverse.reject { |at| BUILT_IN.include?(at.base_label) }
  frames.map! { |at| "#{at.label.sub(/\w+[#.]/, '')}|#{at.absolute_path || at.path}|#{at.lineno}" }
  $stdout.syswrite("#{frames.join(';')}\n")
end

def spin
  tell(caller_locations(1))
  finish = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.06
  while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < finish
    count = 0
    count += 1 while count < 3000
  end
end

def at_sort_key = spin
def at_fiber = spin
def at_thread = spin
def at_child = spin
def at_depth = spin
def at_größe_函数 = spin

def recurse(depth)
  depth.zero? ? at_depth : recurse(depth - 1)
end

class Shape
  def initialize = at_method

  def at_method
    [1,
     spin,
     2]
  end
end

# Long enough to need the second half of the index of its lines.
eval("def at_long_method\n#{"x = [1].size\n" * 300}spin\nend", binding, 'long.rb')

def main
  Shape.new
  [1].sort_by { at_sort_key }
  Fiber.new { at_fiber }.resume
  Thread.new { at_thread }.join
  Process.wait(fork { at_child })
  recurse(900)
  at_größe_函数
  at_long_method
  8.times do |number|
    eval("def at_reused_#{number} = spin", binding, 'reused.rb')
    send("at_reused_#{number}")
    Object.remove_method("at_reused_#{number}")
    GC.start
  end
end

main
