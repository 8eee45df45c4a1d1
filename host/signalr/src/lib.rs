//! The SignalR hub protocol over WebSocket, with MessagePack.
