# frozen_string_literal: true

# Ruby requires this as it starts, since RUBYOPT names it. Each adapter waits for its server. Under
# Passenger any Ruby may come here, so this file has no syntax that an old one lacks.
if RUBY_ENGINE == 'ruby' && RUBY_VERSION >= '2.7'
  begin
    %w[passenger puma unicorn].each { |server| require_relative "memtrack_#{server}" }
  rescue ScriptError, StandardError => e
    warn "memtrack: this server is not measured: #{e.message}"
  end
end
