# frozen_string_literal: true

# Measures the requests of puma's workers. Ruby requires this as it starts, since "memtrack run"
# names it in RUBYOPT. It waits for puma to be loaded, and changes nothing in any other program.
module MemtrackPuma
  FOLDER = File.dirname(__FILE__)
  SOCKET = ENV.fetch('MEMTRACK_SOCKET', '')
  LOADED_AT = Process.clock_gettime(Process::CLOCK_REALTIME, :microsecond)
  ADDITIONS = [['RUBYOPT', ' ', '-rmemtrack_puma'], ['RUBYLIB', ':', FOLDER],
               ['PYTHONPATH', ':', FOLDER]].freeze

  # Stands outside the whole application.
  class Middleware
    def initialize(app)
      @app = app
    end

    def call(env)
      return @app.call(env) unless MemtrackAgent.open_request(take_ticket(env))

      begin
        response = @app.call(env)
      ensure
        close_after_reply(env, response)
      end
    end

    private

    def take_ticket(env)
      env.delete('HTTP_MEMTRACK_TICKET')&.delete("\0") || ''
    end

    # Puma calls these when the body has been sent and closed, and also after an error.
    def close_after_reply(env, response)
      status = response.is_a?(Array) && response[0].is_a?(Integer) ? response[0] : 0
      closing = -> { retire if MemtrackAgent.close_request(status) }
      (env['rack.after_reply'] ||= []) << closing
      route = route_of(env)
      MemtrackAgent.name_route(route.delete("\0")) if route
    rescue StandardError
      nil # the request has gone well, whatever its controller makes of our questions
    end

    def route_of(env)
      return env['memtrack.route'].to_s if env['memtrack.route']

      controller = env['action_controller.instance']
      # One that has answered after an exception is the error page's, and not the one that failed.
      return if !controller || (env['action_dispatch.exception'] && controller.performed?)

      "#{controller.controller_path}##{controller.action_name}"
    end

    # A worker that is told this finishes the requests that it has taken.
    def retire
      Process.kill('TERM', Process.pid)
    end
  end

  # Comes before Puma::Runner, which makes the server once the application is loaded.
  module Runner
    def start_server(...)
      # A hot restart loads this file anew, and a phased one counts up the master's phase.
      phase = @launcher.instance_variable_get(:@runner).instance_variable_get(:@phase)
      super.tap { |server| MemtrackPuma.join(server, @options, LOADED_AT + phase.to_i) }
    end
  end

  # Comes before Puma::Launcher. A restart executes puma anew, so no exit handler runs.
  module Launcher
    private

    def restart!(...)
      MemtrackAgent.say_goodbye
      super
    end
  end

  module_function

  # The server is run in each process that serves: with fork_worker, also in forks of this one.
  def join(server, options, release)
    clean_environment
    require File.join(FOLDER, 'memtrack_agent.so')
    server.app = Middleware.new(server.app)
    server.define_singleton_method(:run) do |*arguments, **keywords|
      MemtrackPuma.start_worker(options, release)
      super(*arguments, **keywords)
    end
    Puma::Launcher.prepend(Launcher)
  rescue StandardError, LoadError => e
    warn "memtrack: this worker is not measured: #{e.message}"
  end

  def start_worker(options, release)
    return if @worker == Process.pid

    @worker = Process.pid
    shortfall = MemtrackAgent.start_worker(SOCKET, (options[:tag] || 'puma').to_s.delete("\0"),
                                           options[:workers].to_i, options[:max_threads].to_i,
                                           release)
    warn "memtrack: #{shortfall}" if shortfall
    at_exit { MemtrackAgent.say_goodbye } # after SIGTERM, Ruby ends by that signal
  end

  # Undoes "memtrack run", for the programs that the application starts. Puma keeps the first
  # environment for its own restarts.
  def clean_environment
    ENV.delete('MEMTRACK_SOCKET')
    ADDITIONS.each do |name, separator, ours|
      rest = ENV.fetch(name, '').split(/#{separator}/) - [ours]
      ENV[name] = rest.empty? ? nil : rest.join(separator)
    end
  end

  def watch_for_puma
    name = Module.instance_method(:name)
    TracePoint.new(:end) do |point|
      next unless name.bind_call(point.self) == 'Puma::Runner'

      point.self.prepend(Runner)
      point.disable
    end.enable
  end
end

MemtrackPuma.watch_for_puma if RUBY_ENGINE == 'ruby'
