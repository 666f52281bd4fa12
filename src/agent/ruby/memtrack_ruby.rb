# frozen_string_literal: true

require_relative 'memtrack_loading'

# The Ruby agent: all of it that is the same under every server. An adapter waits for its server
# with when_defined, puts Middleware around the application, and calls start in each worker.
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
      close(MemtrackAgent.switch_request(0), 0) # if the server never finished the last one
      handle = MemtrackAgent.open_request(env.delete('HTTP_MEMTRACK_TICKET')&.delete("\0") || '')
      response = @app.call(env)
    ensure
      close_after_reply(handle, env, response) if handle&.positive?
    end

    private

    def close(handle, status)
      @retire.call if MemtrackAgent.close_request(handle, status)
    end

    # The server calls these when the body has been sent and closed, and also after an error.
    def close_after_reply(handle, env, response)
      status = response.is_a?(Array) && response[0].is_a?(Integer) ? response[0] : 0
      (env['rack.after_reply'] ||= []) << -> { close(handle, status) }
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

      MemtrackLoading.start
      yield point.self
      point.disable
    end.enable
  end

  # Once the application is loaded.
  def prepare
    clean_environment
    load_costs = MemtrackLoading.finish
    require File.join(FOLDER, 'memtrack_agent.so')
    MemtrackAgent.keep_load_costs(load_costs)
  end

  # `server` has the members of mt_agent_server. Its :reload changes when a running master loads
  # the code anew.
  def start(server)
    return if @worker == Process.pid

    @worker = Process.pid
    shortfall = MemtrackAgent.start_worker(SOCKET, *arguments_for(server))
    warn "memtrack: #{shortfall}" if shortfall
    at_exit { MemtrackAgent.say_goodbye } # after SIGTERM, Ruby ends by that signal
  end

  def arguments_for(server)
    [*server.values_at(:kind, :name, :address, :setting).map { |text| text.to_s.delete("\0") },
     *server.values_at(:max_workers, :threads).map(&:to_i), LOADED_AT + server[:reload].to_i,
     server.fetch(:is_irreplaceable, false), server[:refusal].to_s]
  end

  # Undoes "memtrack run", for the programs that the application starts.
  def clean_environment
    ENV.delete('MEMTRACK_SOCKET')
    { 'RUBYOPT' => ' ', 'RUBYLIB' => ':', 'PYTHONPATH' => ':' }.each do |name, separator|
      rest = ENV.fetch(name, '').split(/#{separator}/).grep_v(/\A-rmemtrack_/) - [FOLDER]
      ENV[name] = rest.empty? ? nil : rest.join(separator)
    end
  end
end
