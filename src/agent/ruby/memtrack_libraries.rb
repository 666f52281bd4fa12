# frozen_string_literal: true

# Hooks in the libraries that choose a route, or that hand a request's work to another thread.
module MemtrackLibraries
  # Comes before Sinatra::Base, which has just noted the route as "GET /orders/:id".
  module Sinatra
    private

    def route_eval(...)
      MemtrackLibraries.name_route(env) { env['sinatra.route'].split(' ', 2).last }
      super
    end
  end

  # Comes before Grape::Endpoint.
  module Grape
    def call(env)
      MemtrackLibraries.name_route(env) { env['grape.routing_args'][:route_info].origin }
      super
    end
  end

  # Comes before ActionController::Live.
  module Live
    private

    def new_controller_thread(&action)
      super(&MemtrackLibraries.carried(action))
    end
  end

  # Comes before the pools of concurrent-ruby, which Rails uses too.
  module Pool
    def post(*arguments, &job)
      super(*arguments, &MemtrackLibraries.carried(job))
    end
  end

  # Comes before Thread's class methods. Up to 3.2, Ruby reuses native threads, so the agent cannot
  # tell from pthread_create alone which request has started one.
  module NewThreads
    def new(...)
      MemtrackLibraries.note_creator(super)
    end

    def start(...)
      MemtrackLibraries.note_creator(super)
    end

    def fork(...)
      MemtrackLibraries.note_creator(super)
    end
  end

  HOOKS = { 'Sinatra::Base' => Sinatra, 'Grape::Endpoint' => Grape,
            'ActionController::Live' => Live, 'Concurrent::RubyExecutorService' => Pool }.freeze

  module_function

  # A library that is in use may load that class only later.
  def install
    HOOKS.each do |name, hook|
      library, part = name.split('::')
      next unless Object.const_defined?(library) && !Object.autoload?(library)

      owner = Object.const_get(library)
      if owner.const_defined?(part, false) && !owner.autoload?(part)
        owner.const_get(part).prepend(hook)
      else
        MemtrackRuby.when_defined(name) { |found| found.prepend(hook) }
      end
    end
  end

  def follow_threads
    return if RUBY_VERSION >= '3.3'

    Thread.singleton_class.prepend(NewThreads)
    TracePoint.trace(:thread_begin) do
      MemtrackAgent.begin_thread(Thread.current.instance_variable_get(:@memtrack_creator).to_i)
    end
  end

  def note_creator(thread)
    thread.instance_variable_set(:@memtrack_creator, MemtrackAgent.current_request)
    thread
  rescue StandardError
    thread # another Ractor may not call the agent
  end

  # The block gives the pattern, below where the application is mounted.
  def name_route(env)
    MemtrackAgent.name_route("#{env['SCRIPT_NAME']}#{yield}".delete("\0"))
  rescue StandardError
    nil # the route keeps the name of its path
  end

  # That block as a part of this thread's request, which is held until the block has run.
  def carried(job)
    handle = MemtrackAgent.current_request
    return job unless job && handle.positive? && MemtrackAgent.hold_request(handle)

    carrier(job, handle)
  end

  def carrier(job, handle)
    proc do |*arguments|
      before = MemtrackAgent.switch_request(handle)
      MemtrackAgent.release_request(handle)
      job.call(*arguments)
    ensure
      MemtrackAgent.switch_request(before.to_i)
    end
  end
end
