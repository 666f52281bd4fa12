# frozen_string_literal: true

require 'etc'

# Measures what each file costs to load, from `start` to `finish`, for "memtrack boot".
module MemtrackLoading
  PAGE_BYTES = Etc.sysconf(Etc::SC_PAGESIZE)

  # By alias, as Zeitwerk and Bootsnap do, since a prepended method and their aliases would call
  # each other for ever. Warnings and backtraces pass over a file whose name starts like this one's.
  WRAPPER_FILE = '<internal:memtrack>'
  WRAPPER = <<~RUBY
    alias_method :memtrack_%<name>s, :%<name>s
    private :memtrack_%<name>s
    def %<name>s(feature)
      mark = MemtrackLoading.enter
      is_loaded = memtrack_%<name>s(feature)
    ensure
      MemtrackLoading.leave(mark, is_loaded) if mark
    end
  RUBY

  module_function

  # Bundler puts RubyGems' gem_original_require in the place of require.
  def start
    return if @costs

    @is_measuring = true
    @costs = Hash.new(0)
    @charged = 0
    (Kernel.private_instance_methods & %i[require gem_original_require]).each do |name|
      Kernel.module_eval(format(WRAPPER, name: name), WRAPPER_FILE)
      Kernel.send(:private, name)
    end
    Kernel.singleton_class.class_eval(format(WRAPPER, name: :require), WRAPPER_FILE)
  end

  # The record, as load_costs.h describes it.
  def finish
    @is_measuring = false
    lines = @costs.to_a.map { |path, bytes| "#{bytes} #{path.b.delete("\n\0")}\n" }
    @costs&.clear
    lines.join
  end

  def uncharged_bytes
    _, resident, shared = File.binread('/proc/self/statm', 64).split
    ((resident.to_i - shared.to_i) * PAGE_BYTES) - @charged
  rescue SystemCallError
    nil
  end

  def enter
    uncharged_bytes if @is_measuring && Thread.current == Thread.main
  end

  # What the files in between have cost is charged already, so the rest is this one's.
  def leave(mark, is_loaded)
    now = is_loaded && enter
    return if !now || now == mark

    @costs[$LOADED_FEATURES.last] += now - mark
    @charged += now - mark
  end
end
