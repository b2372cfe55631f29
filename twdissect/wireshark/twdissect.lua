-- Shows what twdissect finds in each frame, which it asks a child process about. It runs on Lua 5.2 to 5.4.
--
-- It is a postdissector, since only that gets every frame whole: Wireshark keeps TCP segments that are empty
-- or out of order from other dissectors. A game's own dissector only claims its payloads, and draws.

local PART_BYTES = 4000 -- a request must fit the FIFO, or writing to a dead child would block
local LAST_SYSTEM_PORT = 1023
-- After so many frames of no game in a row, only one in OTHERS_TO_SKIP of that flow is asked about.
local OTHERS_TO_SKIP, OTHERS_TO_SKIP_ON_SYSTEM_PORT = 100, 8
local ROW = "^(%d+)\t[^\t]*\t(%d+)\t(%d+)\t(%d+)\t([^\t]*)\t([^\n]*)"
local GAME_OF_ANSWER = "^0\t=packet\t%d+\t%d+\t%d+\t([^\t]*)"
local INSTRUCTIONS = { ["=packet"] = true, ["=columns"] = true, ["=tab"] = true, ["=note"] = true }
local SEVERITIES = { info = expert.severity.NOTE, warning = expert.severity.WARN, error = expert.severity.ERROR }

local twdissect = Proto("twdissect", "twdissect")
twdissect.prefs.show_secrets = Pref.bool("Show secrets", false, "Do not mask passwords or commands")
twdissect.prefs.snapshot_items = Pref.bool("Snapshot items", true, "Without them, a busy capture is read sooner")

local notes, games = {}, {}
local child, has_failed, flows, asked, unclaimed, drawing = nil, false, {}, {}, {}, nil

local function stop()
    if child and child.requests then
        child.requests:write("\n") -- closing is not enough, as dumpcap inherits the FIFO
        child.requests:close()
    end
    if child then child.answers:close() end
    child = nil
end

local function receive()
    local last_words = "its process ended without a message"
    for line in child.answers:lines() do
        local size = tonumber(line:match("\1(%d+)$") or "")
        if size then
            local answer = size == 0 and "" or child.answers:read(size)
            if answer and #answer == size then return answer end
        elseif line:find("%S") then
            last_words = line:gsub("^twdissect: ", "")
        end
    end
    stop()
    has_failed = true
    local text = "twdissect has stopped, so games are not dissected: " .. last_words
        .. "\nIf twdissect has moved or changed, run `twdissect wireshark install` again."
    if gui_enabled() then TextWindow.new("twdissect"):set(text) else report_failure(text) end
end

local function ask(request)
    if not child and not has_failed then
        local options = (twdissect.prefs.show_secrets and " --show-secrets" or "")
            .. (twdissect.prefs.snapshot_items and " --items" or "")
        child = { answers = assert(io.popen("exec 2>&1 </dev/null; exec " .. COMMAND .. options)) }
        local path = receive()
        -- Open for reading too, so that a dead child does not kill Wireshark with SIGPIPE.
        if path then
            child.requests = assert(io.open(path, "r+"))
            setmetatable(child, { __gc = function(own) if own == child then stop() end end }) -- when Lua ends
        end
    end
    if not child then return end
    child.requests:write(request, "\n")
    child.requests:flush()
    return receive()
end

function twdissect.init() -- for each capture, and after a change of preferences
    stop()
    has_failed, flows, asked, unclaimed = false, {}, {}, {}
end

local function flow_of(pinfo, sport, dport)
    local one, other = tostring(pinfo.src), tostring(pinfo.dst)
    if sport > dport or sport == dport and one > other then one, other, sport, dport = other, one, dport, sport end
    local key = ("%d %s %d %s %d"):format(pinfo.port_type, one, sport, other, dport)
    flows[key] = flows[key] or { others = 0 }
    return flows[key]
end

-- Without a window, filters and columns stay the same throughout a pass.
local function limit_fields(tree)
    if gui_enabled() or tree.visible then return end
    local words = { "only" }
    for name, game in pairs(games) do
        for path, field in pairs(game.fields) do
            if tree:referenced(field) then words[#words + 1] = name .. "." .. path end
        end
    end
    local request = table.concat(words, " ")
    if #request <= PART_BYTES then ask(request) end
end

local function first_visit(tvb, pinfo, tree)
    local number, sport, dport, size = pinfo.number, pinfo.src_port, pinfo.dst_port, tvb:len()
    local port = math.min(sport, dport)
    local is_system_port = port > 0 and port <= LAST_SYSTEM_PORT
    asked[number] = nil
    if size == 0 or is_system_port and not unclaimed[pinfo.port_type * 65536 + port] then return end
    local flow = flow_of(pinfo, sport, dport)
    local most = is_system_port and OTHERS_TO_SKIP_ON_SYSTEM_PORT or OTHERS_TO_SKIP
    flow.others = flow.others + 1
    if flow.others > most and flow.others % OTHERS_TO_SKIP > 0 then return end
    if not child and not has_failed then limit_fields(tree) end
    local start = 0
    while size - start > PART_BYTES do
        ask("part " .. tvb:bytes(start, PART_BYTES):tohex())
        start = start + PART_BYTES
    end
    local answer = ask(("new %d %.9f %d %d %d %s"):format(
        number, pinfo.abs_ts, tvb:reported_len(), sport, dport, tvb:bytes(start, size - start):tohex()))
    if not answer or answer == "other" then return end
    flow.others, flow.game = 0, answer:match(GAME_OF_ANSWER) or flow.game
    asked[number] = true
    return answer
end

function twdissect.dissector(tvb, pinfo, tree)
    local answer
    if not pinfo.visited then
        answer = first_visit(tvb, pinfo, tree)
    elseif asked[pinfo.number] then
        answer = ask("old " .. pinfo.number)
    end
    local game = games[answer and answer:match(GAME_OF_ANSWER)]
    if not game then return 0 end
    drawing = answer
    game.proto.dissector:call(tvb, pinfo, tree) -- does nothing if the user has disabled the protocol
    drawing = nil
end
register_postdissector(twdissect)

local function unescaped(digits) return string.char(tonumber(digits, 16)) end
local VALUES = {
    int64 = function(text) return Int64.new(text) end,
    double = tonumber,
    bool = function(text) return text ~= "0" end,
    string = function(text) return (text:gsub("\\(%x%x)", unescaped)) end,
}

-- A tree that nobody sees takes only the fields that a filter or a column refers to.
local function draw(game, answer, tvb, pinfo, tree)
    local fields, values, is_visible = game.fields, game.values, tree.visible
    local is_referenced = is_visible or tree:referenced(game.proto.dissector)
    local parents, tabs, summaries, position = {}, { ["0"] = tvb }, {}, 1
    while position <= #answer do
        local name = answer:match("^%d+\t([^\t]*)", position)
        local field = fields[name]
        if is_visible or INSTRUCTIONS[name] or field and is_referenced and tree:referenced(field) then
            local depth, tab, start, size, value, text = answer:match(ROW, position)
            local parent = parents[is_visible and depth - 1 or 0]
            if name == "=packet" then
                parents[0] = tree:add(game.proto, tvb(tonumber(start), tonumber(size))):set_text(text)
            elseif name == "=columns" then
                pinfo.cols.protocol, summaries[#summaries + 1] = value, text
            elseif name == "=tab" then
                tabs[tab] = is_referenced and ByteArray.new(value):tvb(text)
            elseif name == "=note" then
                parent:add_proto_expert_info(game.experts[value], text)
            else
                local range, item = tabs[tab](tonumber(start), tonumber(size)), nil
                if values[name] then item = parent:add(field, range, values[name](value))
                elseif field then item = parent:add(field, range)
                else item = parent:add(range, "") end
                if text == "" then item:set_hidden() else parents[tonumber(depth)] = item:set_text(text) end
            end
        end
        position = answer:find("\n", position, true) + 1
    end
    pinfo.cols.info = table.concat(summaries, "; ")
end

local function note(code, severity, meaning)
    notes[#notes + 1] = { code = code, severity = SEVERITIES[severity], meaning = meaning }
end

local function game(name, title, transport, fields)
    local proto = Proto(name, title)
    local own, all_fields, all_experts = { proto = proto, fields = {}, values = {}, experts = {} }, {}, {}
    for index, field in ipairs(fields) do
        local path, kind, names = field[1], field[2], field[3]
        all_fields[index] = names and ProtoField.int64(name .. "." .. path, path, base.DEC, names)
            or ProtoField[kind](name .. "." .. path, path)
        own.fields[path], own.values[path] = all_fields[index], VALUES[kind]
    end
    for index, each in ipairs(notes) do
        all_experts[index] = ProtoExpert.new(name .. ".expert." .. each.code, each.meaning, expert.group.PROTOCOL, each.severity)
        own.experts[each.code] = all_experts[index]
    end
    proto.fields, proto.experts, games[name] = all_fields, all_experts, own

    -- A payload that no other dissector wants, or that Decode As names, is asked about even on a system port.
    local function claims(_, pinfo)
        local sport, dport = pinfo.src_port, pinfo.dst_port
        unclaimed[pinfo.port_type * 65536 + math.min(sport, dport)] = true
        return flow_of(pinfo, sport, dport).game == name
    end
    function proto.dissector(tvb, pinfo, tree)
        if drawing then draw(own, drawing, tvb, pinfo, tree) else claims(tvb, pinfo) end
    end
    proto:register_heuristic(transport, claims)
    DissectorTable.get(transport .. ".port"):add_for_decode_as(proto)
end

