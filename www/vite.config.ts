import react from '@vitejs/plugin-react';
import { defineConfig, type Plugin } from 'vite';
import { VitePWA } from 'vite-plugin-pwa';

// The in-browser model gets threads only on a cross-origin isolated page.
const headers = { 'Cross-Origin-Opener-Policy': 'same-origin', 'Cross-Origin-Embedder-Policy': 'require-corp' };

// Defence in depth behind the Markdown renderer. `connect-src` is open because the user chooses the model's server.
const policy = [
  "default-src 'self'",
  "script-src 'self' 'wasm-unsafe-eval' blob:",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data: blob:",
  'connect-src * data: blob:',
  "object-src 'none'",
  "base-uri 'none'",
  "form-action 'none'",
].join('; ');

const contentSecurityPolicy: Plugin = {
  name: 'content-security-policy',
  apply: 'build',
  transformIndexHtml: () => [{ tag: 'meta', attrs: { 'http-equiv': 'Content-Security-Policy', content: policy } }],
};

export default defineConfig({
  root: import.meta.dirname,
  base: './',
  server: { headers },
  preview: { headers },
  build: {
    chunkSizeWarningLimit: 1500,
    // The policy allows no font in a data URL.
    assetsInlineLimit: 0,
    rolldownOptions: {
      output: {
        // Both of wllama's builds are called wllama.wasm, and the service worker treats them differently.
        assetFileNames: ({ originalFileNames }) =>
          `${originalFileNames.some((name) => name.includes('wllama-compat')) ? 'compat' : 'assets'}/[name]-[hash][extname]`,
      },
    },
  },
  plugins: [
    react(),
    contentSecurityPolicy,
    VitePWA({
      registerType: 'prompt',
      manifest: {
        name: 'chatfold',
        short_name: 'chatfold',
        description: 'An offline chat that never gets too long and never loses a message.',
        theme_color: '#fcfbf9',
        background_color: '#fcfbf9',
        icons: [192, 512].map((size) => ({ src: `icon-${size}.png`, sizes: `${size}x${size}`, type: 'image/png' })),
      },
      workbox: {
        clientsClaim: true,
        globPatterns: ['*.{html,svg}', 'assets/*'],
        // KaTeX has each font in three formats, and every browser takes WOFF2.
        globIgnores: ['**/*.{ttf,woff}'],
        maximumFileSizeToCacheInBytes: 16 * 1024 * 1024,
        // Only browsers that cannot run the main build ask for this one.
        runtimeCaching: [
          {
            urlPattern: /\/compat\/wllama-[\w-]+\.wasm$/,
            handler: 'CacheFirst',
            options: { cacheName: 'wllama-compat', expiration: { maxEntries: 1 } },
          },
        ],
      },
    }),
  ],
});
