# A Sinatra service with one slow method.
require 'erb'
require 'json'
require 'sinatra/base'

abort 'YJIT is off' unless RubyVM::YJIT.enabled?

class Orders
  def self.all = Array.new(600) { |number| { id: number, customer: "customer-#{number % 550}" } }

  def self.repeated(orders)
    names = orders.map { |order| order[:customer] }
    names.select { |name| names.count(name) > 1 } # slow
  end
end

class Shop < Sinatra::Base
  get '/orders' do
    orders = Orders.all
    @repeated = Orders.repeated(orders)
    erb('<% @repeated.each do |name| %><li><%= name %></li><% end %>') + JSON.generate(orders.first(20))
  end
end

run Shop
