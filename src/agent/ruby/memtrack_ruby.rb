# frozen_string_literal: true

require_relative 'memtrack_libraries'
require_relative 'memtrack_loading'
require_relative 'memtrack_templates'

# The Ruby agent: all of it that is the same under every server. An adapter waits for its server
# with when_server_defined, puts Middleware around the application, and calls start in each worker.
# MemtrackAgent has the functions of agent.h.
module MemtrackRuby
  FOLDER = File.dirname(__FILE__)
  SOCKET = ENV.fetch('MEMTRACK_SOCKET', '')
  LOADED_AT = Process.clock_gettime(Process::CLOCK_REALTIME, :microsecond)

  # Stands outside the whole application. The block ends the worker in good order.
  class Middleware
    def initialize(app, &retire)
      @app = app
      @retire = retire
    end

    def call(env)
      unfinished = MemtrackAgent.switch_request(0)
      close(unfinished, 0) if unfinished != 0
      handle = MemtrackAgent.open_request(take_ticket(env))
      @has_finished_list = env.key?('rack.response_finished')
      response = MemtrackTemplates.trace { @app.call(env) }
    ensure
      close_after_reply(handle, env, response) if handle&.positive?
    end

    private

    # Passenger passes it on as a variable, and other servers as a header.
    def take_ticket(env)
      header = env.delete('HTTP_MEMTRACK_TICKET')
      without_nul(env.delete('MEMTRACK_TICKET') || header || '')
    end

    # String#delete alone would cost each request a table and a copy.
    def without_nul(text)
      text.include?("\0") ? text.delete("\0") : text
    end

    def close(handle, status)
      @retire.call if MemtrackAgent.close_request(handle, status)
    end

    # The server calls these lists when the body has been sent and closed, and also after an error.
    # One that has rack.response_finished calls that last, from its end to its start.
    def after_reply(env, closer)
      finished = env['rack.response_finished'] if @has_finished_list
      finished ? finished.unshift(closer) : (env['rack.after_reply'] ||= []) << closer
    end

    def close_after_reply(handle, env, response)
      status = response.is_a?(Array) && response[0].is_a?(Integer) ? response[0] : 0
      after_reply(env, ->(*) { close(handle, status) })
      route = route_of(env)
      MemtrackAgent.name_route(without_nul(route)) if route
    rescue StandardError
      nil # the request has gone well, whatever its controller makes of our questions
    end

    def route_of(env)
      return env['memtrack.route'].to_s if env['memtrack.route']

      controller = env['action_controller.instance']
      # One that has answered after an exception is the error page's, and not the one that failed.
      return if !controller || (env['action_dispatch.exception'] && controller.performed?)

      "#{controller.controller_path}##{controller.action_name}#{format_of(env)}"
    end

    # Only a format that the application has registered has a symbol.
    def format_of(env)
      format = env['action_dispatch.request.formats']&.first&.symbol
      ".#{format}" if format && format != :html
    end
  end

  module_function

  # Gives the block that class as soon as it has been defined. Any other program is left alone.
  def when_defined(class_name)
    name = Module.instance_method(:name)
    TracePoint.new(:end) do |point|
      next unless name.bind_call(point.self) == class_name

      yield point.self
      point.disable
    end.tap(&:enable)
  end

  # An application may load the classes of several servers. The wait ends when one of them serves.
  def when_server_defined(class_name)
    wait = when_defined(class_name) do |server|
      MemtrackLoading.start
      yield server
    end
    (@waits ||= []) << wait
  end

  # The server goes on, whatever becomes of the agent.
  def reporting_failure
    yield
  rescue StandardError, LoadError => e
    warn "memtrack: this worker is not measured: #{e.message}"
  end

  # For workers that each load the code by themselves. It is the same for those of one master, until
  # a loaded file or one of these has changed.
  def release_of(master, *files)
    times = [*files, *$LOADED_FEATURES].map { |path| File.file?(path) ? File.mtime(path).to_i : 0 }
    (times.max << 16) + master.to_s.sum
  end

  # Once the application is loaded.
  def prepare
    @waits.each(&:disable)
    clean_environment
    load_costs = MemtrackLoading.finish
    require File.join(FOLDER, 'memtrack_agent.so')
    MemtrackAgent.keep_load_costs(load_costs)
    MemtrackLibraries.install
    MemtrackLibraries.follow_threads
  end

  # `server` has the members of mt_agent_server. Its :reload changes when a running master loads
  # the code anew; a server whose workers load it has a :release.
  def start(server)
    return if @worker == Process.pid

    @worker = Process.pid
    shortfall = MemtrackAgent.start_worker(SOCKET, *arguments_for(server))
    warn "memtrack: #{shortfall}" if shortfall
    at_exit { MemtrackAgent.say_goodbye } # after SIGTERM, Ruby ends by that signal
  end

  def arguments_for(server)
    [*server.values_at(:kind, :name, :address, :setting).map { |text| text.to_s.delete("\0") },
     *server.values_at(:max_workers, :threads).map(&:to_i),
     server[:release] || (LOADED_AT + server[:reload].to_i),
     server.fetch(:is_irreplaceable, false), server[:refusal].to_s]
  end

  # Undoes "memtrack run", for the programs that the application starts.
  def clean_environment
    %w[MEMTRACK_SOCKET MEMTRACK_PASSENGER_POOL MEMTRACK_TICKET].each { |name| ENV.delete(name) }
    { 'RUBYOPT' => ' ', 'RUBYLIB' => ':', 'PYTHONPATH' => ':' }.each do |name, separator|
      rest = ENV.fetch(name, '').split(/#{separator}/).grep_v(%r{\A-r(.*/)?memtrack_}) - [FOLDER]
      ENV[name] = rest.empty? ? nil : rest.join(separator)
    end
  end
end
