# Spins at known points, and prints the interpreter's own backtrace of each. See known_points.py.

# Before Ruby 3.4 a label lacks the method's owner, so that is asked of the method itself.
def method_of(at)
  owners = [Shape, Circle, Shape.singleton_class, Array, Integer, Class, Object]
  owners.each do |owner|
    next unless owner.method_defined?(at.base_label) || owner.private_method_defined?(at.base_label)

    method = owner.instance_method(at.base_label)
    return method unless at.base_label == 'call' && method.source_location[1] != at.lineno
  end
  nil
end

def describe(at)
  method = method_of(at)
  label = at.label
  if method && !label.match?(/[#.]/)
    owner = method.owner.singleton_class? ? 'Shape.' : "#{method.owner}#"
    label = label.delete_suffix(at.base_label) + owner + at.base_label
  end
  # A method that is built in has its caller's place, or one within Ruby.
  is_built_in = method && (method.source_location || ['<internal:'])[0].start_with?('<internal:')
  is_built_in ? "#{label}||0" : "#{label}|#{at.absolute_path || at.path}|#{at.lineno}"
end

def tell(locations)
  $stdout.syswrite("#{locations.reverse.map { |at| describe(at) }.join(';')}\n")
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
def at_ractor = spin
def at_child = spin
def at_depth = spin
def at_größe_函数 = spin

def recurse(depth)
  depth.zero? ? at_depth : recurse(depth - 1)
end

module Drawing
  def at_module_method = spin
end

class Circle
  def call = spin
end

class Shape
  include Drawing

  def initialize = at_method
  def call = spin

  def self.at_class_method
    'a match makes the frame keep $~' =~ /frame/
    [1].each { [2].each { spin } }
  end

  def at_method
    [1,
     spin,
     2]
  end
end

# Long enough to need the second half of the index of its lines.
eval("def at_long_method\n#{"x = [1].size\n" * 300}spin\nend", binding, 'long.rb')

def main
  shape = Shape.new
  shape.at_module_method
  shape.call
  Circle.new.call
  Shape.at_class_method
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
  Warning[:experimental] = false
  ractor = Ractor.new { at_ractor }
  ractor.respond_to?(:value) ? ractor.value : ractor.take
end

main
