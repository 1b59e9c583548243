-- One room of server.c: a sealed-bid auction, in which the highest bidder pays the second-highest bid.
local rt = require "corort"

local bid_made, players = ...
local announce = _G.announce

local bids, everyone_has_bid = {}, rt.promise()
local _ <close> = bid_made:connect(function(player, gold)
  bids[#bids + 1] = { player = player, gold = gold }
  if #bids == players then everyone_has_bid:resolve() end
end)

if not rt.wait(rt.timeout(60, everyone_has_bid)) then return announce("called off for want of bids") end

rt.wait(0.1) -- a drum roll
table.sort(bids, function(a, b) return a.gold > b.gold end)
announce(("%s bid %d and pays %d"):format(bids[1].player, bids[1].gold, bids[2].gold))
